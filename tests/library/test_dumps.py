"""When dumps happen, and what they are called."""

import os
import shlex
import signal
from pathlib import Path

import pytest
from support.build import program
from support.expected import CERTAIN
from support.process import dump_by_signal, numbered_dumps, profile_of, run, started
from support.profile import Profile


def listing():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def reasons():
    return [Profile(path).facts["reason"] for path in numbered_dumps()]


@pytest.mark.parametrize("scenario", ["idle", "busy"])
def test_the_signal_dumps_at_once_and_the_exit_does_not_replace_it(scenario):
    with started(program("dumps.c"), scenario) as process:
        for blocks in (1, 2):
            assert process.stdout.readline() == "ready\n"
            assert dump_by_signal(process.pid).flat("inuse_space")["held"] == blocks * CERTAIN
            print(file=process.stdin, flush=True)
        assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 0
    assert reasons() == ["signal", "signal", "exit"]
    assert Path("heap.pb.gz").read_bytes() == numbered_dumps()[1].read_bytes()
    assert len(listing()) == 4


@pytest.mark.parametrize("name, number", [
    ("USR1", signal.SIGUSR1), (" sigusr1 ", signal.SIGUSR1), ("RTMIN+3", signal.SIGRTMIN + 3),
    ("SIGRTMAX-1", signal.SIGRTMAX - 1), ("28", 28), ("", signal.SIGUSR2)])
def test_the_signal_can_be_chosen(name, number):
    with started(program("dumps.c"), "idle", signal=name) as process:
        process.stdout.readline()
        assert dump_by_signal(process.pid, number).facts["reason"] == "signal"


@pytest.mark.parametrize("name", ["none", "USR1"])
def test_usr2_is_not_ours_when_another_is_chosen(name):
    run(program("dumps.c"), "end_by", signal.SIGUSR2.value, signal=name, status=-signal.SIGUSR2)


def test_an_ignored_signal_stays_ignored():
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN)}
    result = run(program("dumps.c"), "end_by", signal.SIGUSR2.value, popen=ignore, log="info")
    assert "is ignored already" in result.stderr
    assert reasons() == ["exit"]


@pytest.mark.parametrize("way", ["exit", "_exit", "_Exit", "quick_exit"])
def test_each_way_to_exit_dumps_once(way):
    profile = profile_of(program("dumps.c"), "end_by", way, status=7)
    assert profile.flat("inuse_space")["held"] == CERTAIN
    assert reasons() == ["exit"]


def test_the_exit_dump_can_be_turned_off():
    run(program("dumps.c"), "hold", 10, at_exit="off")
    assert listing() == []


def test_growth_dumps_when_the_high_water_mark_has_risen():
    run(program("dumps.c"), "sawtooth", rate=1, growth="8M", at_exit=0)
    assert [Profile(path).total("inuse_space") >> 20 for path in numbered_dumps()] == [8, 16, 24]
    assert set(reasons()) == {"growth"}


def test_interval_dumps_at_the_first_sample_after_each_period():
    run(program("clock.c", "-rdynamic"), "births", 29_999, 30_000, 45_000, 61_000, 200_000, 209_000,
        210_000, rate=1, interval="30s", at_exit=0)
    assert [int(Profile(path).facts["uptime_ms"]) for path in numbered_dumps()] == [
        30_000, 61_000, 200_000, 210_000]
    assert set(reasons()) == {"interval"}


@pytest.mark.parametrize("keep, numbers", [(0, []), (1, [6]), (3, [4, 5, 6]),
                                           ("all", [1, 2, 3, 4, 5, 6])])
def test_keep_removes_only_the_processs_own_oldest(keep, numbers):
    Path("heap.1.0001.pb.gz").touch()
    pid = run(program("dumps.c"), "dump_often", 6, keep=keep, at_exit=0).pid
    assert listing() == sorted(["heap.1.0001.pb.gz", "heap.pb.gz",
                                *(f"heap.{pid}.{number:04}.pb.gz" for number in numbers)])


@pytest.mark.parametrize("out, stem, latest", [
    ("api.pb.gz", "api", "api.pb.gz"), ("x.prof", "x", "x.prof"), ("bare", "bare", "bare"),
    ("old", "old/heap", "old/heap.pb.gz"), ("a/b c/", "a/b c/heap", "a/b c/heap.pb.gz"),
    ("a/b/v1.2.pb.gz", "a/b/v1.2", "a/b/v1.2.pb.gz")])
def test_out_names_a_file_or_a_directory(out, stem, latest):
    os.mkdir("old")
    pid = run(program("dumps.c"), "hold", 1, out=out).pid
    assert listing() == sorted([f"{stem}.{pid}.0001.pb.gz", latest])


def hold(mebibytes):
    return f"{shlex.quote(str(program('dumps.c')))} hold {mebibytes}"


@pytest.mark.parametrize("script", [
    "{large}; true", "{large}; {small}; true", "{small}; {large}; true",
    "sh -c '{large}; true'; sh -c '{small}; true'; true",
    "{small} & {large} & {small} & {small} & wait"])
def test_the_short_name_goes_to_the_process_that_allocated_most(script):
    profile = profile_of("bash", "-c", script.format(large=hold(100), small=hold(20)), rate=1)
    assert profile.flat("inuse_space")["held"] == 100 << 20


def test_a_new_run_replaces_an_old_runs_profile():
    run(program("dumps.c"), "dump_often", 3)
    assert profile_of(program("dumps.c"), "hold", 1, rate=1).total("alloc_space") == 1 << 20


def test_a_foreign_file_under_the_short_name_is_replaced():
    Path("heap.pb.gz").write_bytes(b"x" * 1000)
    assert profile_of(program("dumps.c"), "hold", 1).facts["reason"] == "exit"


@pytest.mark.parametrize("mebibytes, winner", [(30, "held"), (200, "in_child")])
def test_a_forked_child_reports_only_its_own_allocations(mebibytes, winner):
    parent = run(program("dumps.c"), "fork_and_leave", mebibytes, rate=1).pid
    (child,) = set(numbered_dumps()) - set(numbered_dumps(parent))
    assert Profile(child).flat("inuse_space") == {"in_child": mebibytes << 20}
    assert list(Profile("heap.pb.gz").flat("inuse_space")) == [winner]


def test_a_descendant_without_samples_writes_nothing():
    shell = run("sh", "-c", f"{hold(0)}; {program('dumps.c')} fork_and_leave 0; true").pid
    commands = [Profile(path).facts["command"] for path in numbered_dumps()]
    assert sorted(commands) == ["dumps", "sh"] and numbered_dumps(shell)
