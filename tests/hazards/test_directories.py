"""Dumps go to one place, and leave the program's own directories as they would be unprofiled."""

import fcntl
import os
import shlex
import shutil
from pathlib import Path

import pytest
from support.build import LIBRARY, program
from support.hazard import in_namespaces
from support.process import numbered_dumps, run, run_plain, started
from support.profile import Profile


def hold(mebibytes=100):
    return f"env HEAPPROF_RATE=1 {shlex.quote(str(program('dumps.c')))} hold {mebibytes}"


def files_in(directory):
    return [path for path in Path(directory).rglob("*") if path.is_file()]


def holders_in(directory):
    profiles = map(Profile, numbered_dumps(directory=directory))
    return sum(profile.facts["command"] == "dumps" for profile in profiles)


@pytest.mark.parametrize("out", ["", "profiles/", "{work}/deep/er/x.pb.gz"])
def test_a_working_directory_that_was_removed_stays_away(out):
    work = Path("work").resolve()
    work.mkdir()
    result = run("bash", "-c", 'LD_PRELOAD= rmdir "$PWD"; true', popen={"cwd": work},
                 out=out.format(work=work))
    assert os.listdir() == []
    assert f"cannot write {work}/" in result.stderr and "has been removed" in result.stderr


def test_a_directory_for_profiles_is_still_made_after_the_working_directory_has_gone():
    os.mkdir("work")
    run("bash", "-c", 'LD_PRELOAD= rmdir "$PWD"; true', popen={"cwd": "work"},
        out=Path("work_profiles/new").resolve() / "heap.pb.gz")
    assert os.listdir() == ["work_profiles"] and numbered_dumps(directory="work_profiles/new")


@pytest.mark.parametrize("script", [
    "cd a; {hold}; cd ../b; {hold}; true",
    "(cd a; exec {hold}); (cd b; exec {hold}); true",
    "cd a; sh -c 'cd ../b; {hold}; {hold}; true'; true",
    "printf 'all:\\n\\t{hold}\\n\\tcd ../b && {hold}' | make -s -C a -f -"])
def test_descendants_write_where_the_first_process_started(script):
    os.makedirs("tree/a")
    os.makedirs("tree/b")
    assert run("bash", "-c", "cd tree; " + script.format(hold=hold())).stderr == ""
    assert files_in("tree") == [] and holders_in(".") == 2
    assert Profile("heap.pb.gz").flat("inuse_space")["held"] == 100 << 20


def test_the_place_can_have_any_name_and_the_environment_does_not_tell_of_it():
    place = Path("a b\n\\012 (deleted)", os.fsdecode(b"\xff"), *["long" * 50] * 5)
    (place / "inner").mkdir(parents=True)
    script = f"cd inner; {hold()}; env -u LD_PRELOAD; true"
    plain = run_plain("bash", "-c", script, popen={"cwd": place}).stdout
    assert run("bash", "-c", script, popen={"cwd": place}).stdout.splitlines() == plain.splitlines()
    assert files_in(place / "inner") == [] and holders_in(place) == 1


def test_a_daemon_passes_the_place_on_after_the_first_process_has_ended():
    os.mkdir("inner")
    script = f"""cd inner; bash -c 'echo started; read <&3; {hold()}; echo ended' &
                 read"""
    reader, writer = os.pipe()
    with started("bash", "-c", f"exec 3<&{reader}; {script}",
                 popen={"pass_fds": [reader]}) as first:
        assert first.stdout.readline() == "started\n"
        print(file=first.stdin, flush=True)
        first.wait()
        os.write(writer, b"\n")
        assert first.stdout.read() == "ended\n"
    os.close(reader)
    os.close(writer)
    assert files_in("inner") == [] and holders_in(".") == 1


def test_a_static_program_in_between_is_passed_over():
    os.mkdir("inner")
    run_plain("gcc", "-static", "-o", "between", "-x", "c", "-", stdin="""
        #include <stdlib.h>
        int main(int count, char **words) { return system(words[1]) != 0; }""")
    run("bash", "-c", f"cd inner; ../between '{hold()}'; true")
    assert files_in("inner") == [] and holders_in(".") == 1


def test_a_relative_setting_is_resolved_by_each_process():
    os.mkdir("inner")
    run("bash", "-c", f"cd inner; HEAPPROF_OUT=heap.pb.gz {hold()}; true")
    assert holders_in("inner") == 1


@pytest.mark.parametrize("options, place", [("rw", "."), ("ro", "inner")])
def test_nothing_is_left_in_dev_shm_and_no_dump_is_lost_without_it(options, place):
    os.mkdir("inner")
    # The library may itself have been built there.
    library = Path(shutil.copy(LIBRARY, ".")).resolve()
    result = run_plain(*in_namespaces("--mount"), "sh", "-ec", f"""
        mount -t tmpfs -o {options} none /dev/shm
        LD_PRELOAD={library} bash -c 'cd inner; {hold()}; ls -A /dev/shm; true'""")
    assert result.stdout == result.stderr == "" and holders_in(place) == 1


def sleeps_of(script):
    run_plain("strace", "-f", "-o", "trace", "-e", "trace=clock_nanosleep,nanosleep", "-E",
              f"LD_PRELOAD={LIBRARY}", "bash", "-c", script)
    return Path("trace").read_text().count("nanosleep(")


def test_a_lock_on_the_directory_holds_up_no_exit():
    directory = os.open(".", os.O_RDONLY)
    fcntl.flock(directory, fcntl.LOCK_EX)
    assert sleeps_of(f"{hold(40)}; {hold(100)}; true") == 0
    os.close(directory)
    assert Profile("heap.pb.gz").flat("inuse_space")["held"] == 100 << 20


def test_a_writer_that_has_stopped_with_the_lock_holds_up_only_one_exit():
    with open("heap.pb.gz", "w") as latest:
        fcntl.flock(latest, fcntl.LOCK_EX)
        assert 0 < sleeps_of(f"{hold(40)}; {hold(70)}; {hold(100)}; true") <= 200
    assert Profile("heap.pb.gz").flat("inuse_space")["held"] == 100 << 20


def test_the_largest_of_many_that_end_together_has_the_short_name():
    for _ in range(10):
        Path("heap.pb.gz").unlink(missing_ok=True)
        run("bash", "-c", " & ".join(hold(size) for size in [33, 35, 50, 34, 37, 36]) + " & wait",
            keep=0)
        assert Profile("heap.pb.gz").flat("inuse_space")["held"] == 50 << 20
        assert os.listdir() == ["heap.pb.gz"]
