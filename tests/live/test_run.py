"""`heapprof run` is the program, plus a profile however it ends."""

import os
import pty
import shutil
from pathlib import Path

import pytest
from support.build import BUILD, RELEASED_LIBRARY, program, system_library
from support.command import COMMAND, answer, by_function, heapprof, refusal
from support.expected import CERTAIN
from support.hazard import require_root
from support.process import numbered_dumps, run_plain, wait_until
from support.profile import Profile
from support.running import running
from support.server import Server


@pytest.fixture(autouse=True)
def leaves_no_litter(tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(temporary))
    yield
    assert list(temporary.glob("heapprof*")) == list(Path().glob("*.tmp*")) == []


@pytest.mark.parametrize("way, status", [("exit", 7), ("_exit", 7), ("abort", 134), ("11", 139),
                                         ("9", 137), ("2", 130)])
def test_however_it_ends_there_is_a_profile_with_lines_and_its_status(way, status):
    result = heapprof("run", "--", program("dumps.c"), "end_by", way, status=status)
    (site, *_) = answer("top", "--by=line", "--no-symbolize")["sites"]
    assert (site["function"], site["flat"], Path(site["file"]).name) == ("held", CERTAIN, "dumps.c")
    assert result.stdout == "" and "held  dumps.c:" in result.stderr
    assert result.stderr.endswith("Next: heapprof leaks heap.pb.gz\n")
    assert len(os.listdir()) == 2


def test_streams_options_and_an_earlier_preload_are_the_programs():
    other = system_library("libmimalloc.so")
    result = heapprof("run", "sh", "-c", 'cat; echo "$LD_PRELOAD" $1; exit 2', "sh", "--help",
                      stdin="in\n", status=2, env={"LD_PRELOAD": str(other)})
    assert result.stdout == f"in\n{RELEASED_LIBRARY}:{other} --help\n"


def test_the_programs_output_closes_when_it_closes_it():
    with running("sh", "-c", "exec >&-; read line") as process:
        assert process.stdout.read() == ""
        process.communicate("\n", timeout=60)


def test_ctrl_c_on_a_terminal_ends_the_program_and_not_us():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(COMMAND, ["heapprof", "run", program("dumps.c"), "idle"])
    assert os.read(terminal, 100).startswith(b"ready")
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    os.close(terminal)
    assert Profile("heap.pb.gz").facts["reason"] == "killed"


def test_behind_a_wrapper_the_profile_is_of_the_process_that_allocated_most():
    hold = f"{program('dumps.c')} hold"
    heapprof("run", "--rate", 1, "--out", "out/", "bash", "-c", f"{hold} 5; {hold} 90; {hold} 7; :")
    assert Profile("out/heap.pb.gz").total("inuse_space") == 90 << 20
    assert len(numbered_dumps(directory="out")) == 4


def test_a_dump_that_was_asked_for_keeps_the_short_name():
    heapprof("run", program("dumps.c"), "dump_often", 2)
    assert [Profile(path).facts["reason"] for path in [*numbered_dumps(), "heap.pb.gz"]] == [
        "api", "api", "exit", "api"]


def test_every_writes_a_series_and_keep_bounds_it():
    with running("--every", "100ms", "--keep", 4, program("live.c"), "leak_steadily") as process:
        wait_until(lambda: any(int(path.name.split(".")[2]) > 7 for path in numbered_dumps()))
        process.communicate(timeout=60)
    assert len(numbered_dumps()) == 4
    assert by_function("leaks", "verdict", *numbered_dumps())["counted"] == "growing"


def test_http_serves_the_program_while_it_runs():
    with running("--http", "0", program("live.c"), "deaf") as process:
        server = Server(process)
        process.stdout.readline()
        assert server.profile().flat("inuse_space")["held"] == CERTAIN
        process.communicate(timeout=60)
    assert process.returncode == 0 and Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def test_http_counts_each_worker_once_whether_or_not_a_request_saw_it():
    with running("--http", "0", program("live.c"), "supervise") as process:
        server = Server(process)
        for worker in range(6):
            process.stdout.readline()
            if worker % 3 == 0:
                server.metrics()
            print(file=process.stdin, flush=True)
        process.stdout.readline()
        wait_until(lambda: len(numbered_dumps()) == 6)
        assert server.profile().counts("in_child") == (7, 14 * CERTAIN, 1, 2 * CERTAIN)
        assert server.metrics()["heapprof_allocated_bytes_total"] == 15 * CERTAIN
        process.communicate(timeout=60)


def test_a_run_without_a_profile_says_that_the_file_is_an_older_one():
    Path("heap.pb.gz").touch()
    assert "heap.pb.gz is an older one" in heapprof("run", "true").stderr


def test_a_static_program_is_told_why_it_has_no_profile():
    result = heapprof("run", program("heap_layout.c", "-static"))
    assert "linked statically" in result.stderr and result.stdout and os.listdir() == []


def test_a_setuid_program_is_told_why_it_has_no_profile():
    require_root()
    shutil.copy(program("heap_layout.c"), "app")
    os.chown("app", 65534, 65534)
    os.chmod("app", 0o4755)
    assert "it is setuid" in heapprof("run", "./app").stderr


def test_a_program_with_jemalloc_gets_the_variant():
    linked = program("jemalloc.c", "-Wl,--no-as-needed", "-ljemalloc")
    heapprof("run", linked, "mix", CERTAIN)
    assert Profile("heap.pb.gz").flat("alloc_objects")["by_mallocx"] == 5


def test_an_installed_command_finds_its_library():
    for folder, name in [("bin", "heapprof"), ("lib", "libheapprof.so")]:
        os.makedirs(f"prefix/{folder}")
        command = ["prefix/bin/heapprof", "run", "sh", "-c", "echo $LD_PRELOAD"]
        if folder == "lib":
            assert "cannot find libheapprof.so" in run_plain(*command, status=2).stderr
        shutil.copy(BUILD / name, f"prefix/{folder}")
    assert run_plain(*command).stdout == f"{Path.cwd()}/prefix/lib/libheapprof.so\n"


def test_what_cannot_be_run_is_refused_before_it_starts():
    assert "cannot run nonesuch: No such file" in heapprof("run", "nonesuch", status=127).stderr
    for option, value in [("--rate", "fast"), ("--every", "0"), ("--keep", "-1"), ("--http", "x")]:
        assert value in refusal("run", option, value, "touch", "ran")
    assert "cannot write" in refusal("run", "--out", "/proc/x/", "touch", "ran")
    assert os.listdir() == []
