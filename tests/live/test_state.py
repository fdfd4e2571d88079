"""State files, and `heapprof dump` of the living and the dead."""

import os
import random
import resource
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest
from support.build import BUILD, program
from support.command import answer, heapprof, refusal
from support.expected import CERTAIN
from support.hazard import compare, in_namespaces, require_root
from support.process import numbered_dumps, run, run_plain, started, wait_until
from support.profile import Profile
from support.running import with_place
from support.system_calls import numbers_of

WITH_STATE = pytest.mark.parametrize("state", ["state", "off"])


def states():
    return sorted(Path("state").glob("*"))


def dump(source):
    heapprof("dump", source, "-o", "dumped")
    return Profile("dumped")


@pytest.mark.long
def test_two_hundred_kills_lose_no_more_than_the_operations_in_flight():
    chance, worst = random.Random(1), 0
    for _ in range(200):
        with started(program("live.c"), "until_killed", rate=1, state_dir="state") as process:
            process.stdout.readline()
            time.sleep(chance.random() ** 2 * 0.04)
        (state,) = states()
        tally = struct.unpack("32q", Path("tally").read_bytes()[:256])
        made, freed = sum(tally[0::8]), sum(tally[1::8])
        heapprof("dump", state, "-o", "dumped")
        allocated, live = (
            answer("top", "--no-symbolize", "--focus=^counted$", "--sample-index", kind, "dumped")[
                "total"] for kind in ["alloc_objects", "inuse_objects"])
        # The program counts an operation after the library has.
        in_flight = (allocated - made, allocated - live - freed)
        assert min(in_flight) >= 0 and sum(in_flight) <= 4
        worst = max(worst, sum(in_flight))
        state.unlink()
    print(f"at most {worst} operations off, with 4 threads")


@pytest.mark.parametrize("way, number", [("abort", signal.SIGABRT), ("15", signal.SIGTERM),
                                         ("9", signal.SIGKILL)])
def test_a_fatal_signal_leaves_a_private_file_that_gives_the_profile(way, number, rate):
    run(program("dumps.c"), "end_by", way, status=-number, rate=rate, state_dir="state")
    (state,) = states()
    assert state.stat().st_mode & 0o777 == 0o600
    profile = dump(state)
    assert profile.counts("held") == (1, CERTAIN, 1, CERTAIN) and profile.period == rate
    assert profile.total("born_space") == CERTAIN and profile.facts["reason"] == "killed"
    assert answer("top", "--by=line", "--no-symbolize", "dumped")["sites"][0]["line"] > 0


def test_the_file_goes_after_an_exit_dump_but_not_after_one_that_failed():
    run(program("dumps.c"), "hold", 50, state_dir="state")
    assert states() == []
    run(program("dumps.c"), "hold", 50, state_dir="state", out="/proc/nowhere/")
    assert len(states()) == 1


def test_an_exec_leaves_no_stale_file(rate):
    run(program("output.c"), "execute_again", 1, 2, rate=rate, state_dir="state", at_exit=0)
    assert len(states()) == 1
    shutil.rmtree("state")
    run("bash", "-c", "x=$(seq 300000); exec /bin/true", rate=rate, state_dir="state")
    assert states() == []


@pytest.mark.parametrize("ending", ["exec -c /bin/true", "exec env -i /bin/true",
                                    "exec env -u HEAPPROF_STATE_DIR true"])
def test_an_exec_of_an_unprofiled_program_leaves_no_stale_file(ending):
    run("bash", "-c", f"ls state > seen; {ending}", rate=1, state_dir="state")
    assert states() == [] and ".state" in Path("seen").read_text()


def test_a_failed_exec_or_a_childs_leaves_the_file():
    script = "import os, subprocess\nsubprocess.run('true', env={})\n" \
             "try: os.execv('/missing', ['x'])\nexcept OSError: os.kill(os.getpid(), 9)"
    run("/usr/bin/python3", "-c", script, state_dir="state", rate=4096, status=-9)
    assert len(states()) == 1


@pytest.mark.parametrize("bare", [0, 1])
def test_a_forked_child_has_its_own_file(bare, rate):
    run(program("live.c"), "fork_and_die", bare, rate=rate, state_dir="state", status=-9)
    heapprof("dump", "state")
    held = [list(Profile(path).flat("inuse_space").items()) for path in numbered_dumps()]
    assert sorted(held) == [[("held", CERTAIN)], [("in_child", 2 * CERTAIN)]]
    assert list(Profile("heap.pb.gz").flat("inuse_space")) == ["in_child"]


@pytest.mark.parametrize("size, message", [("16k", "cannot make"), ("200k", "cannot extend")])
def test_a_full_disk_is_survived_and_the_exit_dump_is_whole(size, message):
    script = f"mkdir state; mount -t tmpfs -o size={size} none state; " \
             f"HEAPPROF_STATE_DIR=state exec {program('live.c')} sprawl"
    _, (line,) = compare(*in_namespaces("--mount"), "sh", "-c", script)
    assert message in line and "No space left" in line
    assert Profile("heap.pb.gz").flat("inuse_objects")["numbered_site"] == 4096


def test_a_file_that_could_not_grow_gives_what_it_has_and_says_so():
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))}
    with started(program("live.c"), "sprawl", state_dir="state", popen=limit) as process:
        process.stdout.readline()
        assert dump(process.pid).total("inuse_objects") == 4096
    profile = dump(*states())
    assert 100 < profile.total("inuse_objects") < 4096 and "is missing" in profile.warnings[-1]


@WITH_STATE
def test_a_process_that_is_deaf_to_signals_or_stopped_is_read(state, rate):
    with started(program("live.c"), "deaf", rate=rate, state_dir=state) as process:
        process.stdout.readline()
        assert dump(process.pid).stack("held")[:2] == ("held", "deaf")
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        heapprof("dump", process.pid)
    profile = Profile("heap.pb.gz")
    assert profile.flat("born_space")["held"] == 2 * CERTAIN and len(numbered_dumps()) == 1
    assert int(profile.facts["resident_bytes"]) > 0


@WITH_STATE
def test_a_busy_process_is_read_while_its_ledger_grows(state):
    for _ in range(5):
        with started(program("live.c"), "until_killed", rate=1, state_dir=state) as process:
            process.stdout.readline()
            totals = []
            for _ in range(3):
                heapprof("dump", process.pid, "-o", "dumped")
                totals.append(answer("top", "--sample-index=alloc_objects", "dumped")["total"])
            assert totals == sorted(totals) and totals[-1] > 0
            assert answer("top", "--sample-index=inuse_objects", "dumped")["total"] < 13_000


def test_a_process_without_samples_gives_an_empty_profile():
    with started(program("live.c"), "without_samples") as process:
        process.stdout.readline()
        assert dump(process.pid).rows == []


@WITH_STATE
def test_a_containers_files_are_found_through_proc(state):
    script = f"mkdir inside; mount -t tmpfs none inside; cp {program('live.c')} inside/app; " \
             f"HEAPPROF_STATE_DIR={state.replace('state', 'inside')} exec inside/app deaf"
    with started(*in_namespaces("--mount", "--pid", "--fork"), "sh", "-c", script) as process:
        process.stdout.readline()
        heapprof("dump", run_plain("pgrep", "-P", process.pid).stdout.strip(), "-o", "dumped")
    assert os.listdir("inside") == []
    assert answer("top", "--by=line", "dumped")["sites"][0]["file"].endswith("live.c")


def test_what_cannot_be_dumped_gets_a_next_step():
    with started("cat", preload=()) as process:
        wait_until(lambda: "cat" in Path(f"/proc/{process.pid}/maps").read_text())
        assert "is not profiled. Start it with" in refusal("dump", process.pid)
    assert "no such process" in refusal("dump", process.pid)
    assert "has no state files" in refusal("dump", ".")

    run(program("live.c"), "sprawl", state_dir="state", at_exit=0)
    whole = states()[0].read_bytes()
    for content, cause in [(b"hello", "no heapprof state file"), (whole[:30_000], "truncated"),
                           (whole[:200_000], "truncated"),
                           (whole[:8] + struct.pack("I", 99) + whole[12:], "format version 99"),
                           (whole[:240] + bytes(32) + whole[272:], "damaged"),
                           (whole[:22_000] + b"\xee" * 9000 + whole[31_000:], "damaged")]:
        Path("bad").write_bytes(content)
        assert cause in refusal("dump", "bad")


def test_no_permission_gets_a_next_step():
    require_root()
    with started(program("live.c"), "deaf") as process, open(BUILD / "heapprof", "rb") as command:
        process.stdout.readline()
        result = run_plain(f"/proc/self/fd/{command.fileno()}", "dump", process.pid, status=2,
                           popen={"user": 65534, "pass_fds": [command.fileno()], "cwd": "/"})
    assert "no permission to read it. Run as root" in result.stderr


def test_a_state_file_has_no_holes_for_a_large_page_to_fill_on_a_full_disk():
    run(program("lookalikes.c"), "every_path", 1, rate=1, state_dir="state", at_exit=0)
    status = states()[0].stat()
    assert status.st_size > 1 << 20 and status.st_size % (64 << 10) == 0
    assert status.st_blocks * 512 >= status.st_size


def test_threads_that_race_for_the_first_sample_lose_none():
    for _ in range(40):
        run(program("daemons.c"), "race_for_first_sample", state_dir="state", status=-9)
        (state,) = states()
        profile = dump(state)
        assert profile.flat("inuse_space")["held"] == 32 * CERTAIN and profile.losses == {}
        state.unlink()


@pytest.mark.parametrize("by_pid", [True, False])
def test_on_overlayfs_a_running_process_is_not_taken_for_a_killed_one(by_pid):
    with started(*in_namespaces("--mount"), *with_place("overlayfs"), "env",
                 "HEAPPROF_STATE_DIR=place", program("live.c"), "deaf") as process:
        process.stdout.readline()
        (state,) = Path(f"/proc/{process.pid}/cwd/place").iterdir()
        facts = dump(process.pid if by_pid else state).facts
    assert facts["reason"] == "command" and int(facts["resident_bytes"]) > 0


@WITH_STATE
@pytest.mark.parametrize("refused", ["wipe", "all advice"])
def test_forks_are_right_where_the_kernel_cannot_wipe_memory(refused, state):
    wipe_on_fork = 18
    advice = (wipe_on_fork, wipe_on_fork) if refused == "wipe" else (0, 100)
    refusing = [program("daemons.c"), "refuse_and_run", *numbers_of(["madvise"]), *advice]
    run(*refusing, program("daemons.c"), "fork_in_each_way", rate=1, state_dir=state)
    held = [sorted(Profile(path).flat("inuse_space").items()) for path in numbered_dumps()]
    # With no advice at all, a bare fork cannot be told from a vfork, and neither is recorded.
    expected = [[("for_request", CERTAIN), ("held", 2 * CERTAIN)], [("in_child", 2 * CERTAIN)],
                [("in_child", 3 * CERTAIN)]] if refused == "wipe" else [
        [("held", 2 * CERTAIN)], [("in_child", 2 * CERTAIN)]]
    assert sorted(held) == expected
