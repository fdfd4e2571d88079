"""The process goes on, whatever happens to it or to the scan meanwhile."""

import itertools
import os
import random
import signal
import time
from pathlib import Path

import pytest

from support.pausing import (WAYS, busy, facts, has_children, noted, scan, scanning, states_of,
                             target, threads_of, way_taken)
from support.process import started, wait_until
from support.running import children_of, status_of

ROLES = ["spinning", "reading", "polling", "sleeping"]


def count_steps(way, role="reading"):
    with busy(way, role) as process:
        scan(process.pid)
        return len(noted("step"))


@pytest.mark.parametrize("way, role", [*(("cloning", role) for role in ROLES),
                                       ("copying", "reading")])
def test_a_scan_leaves_no_trace(way, role):
    with busy(way, role) as process:
        scan(process.pid)
        assert way_taken() == way and facts()["unreachable_objects"] == "0"
        assert len(threads_of(process.pid)) == process.threads
        assert process.check()["failed_polls"] == 0
        scan(process.pid, each_step=process.pid)
        process.check()


@pytest.mark.parametrize("way, role, with_signals", [
    ("cloning", "spinning", False), ("cloning", "reading", False),
    pytest.param("cloning", "polling", True, marks=pytest.mark.full),
    pytest.param("cloning", "spinning", True, marks=pytest.mark.full),
    pytest.param("cloning", "reading", True, marks=pytest.mark.full),
    pytest.param("cloning", "polling", False, marks=pytest.mark.full),
    pytest.param("cloning", "sleeping", False, marks=pytest.mark.full),
    ("copying", "reading", True)])
def test_the_scan_is_killed_at_each_step(way, role, with_signals):
    with busy(way, role) as process:
        for step in itertools.count(1):
            status = scan(process.pid, status=None, step=step, signal=signal.SIGKILL.value,
                          each_step=process.pid if with_signals else 0).returncode
            if status != -signal.SIGKILL:
                break
            process.check()
        assert status == 0 and way_taken() == way and step > 15


def test_a_signal_that_a_thread_was_taking_arrives_whether_the_scan_ends_or_is_killed():
    with busy("cloning") as process:
        for step in range(3, 20):
            scan(process.pid, status=-9, step=step, signal=9, after_seize=1)
            process.check()
        scan(process.pid, after_seize=1)
        process.check()
        assert process.sent > 50


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("count", [5, pytest.param(500, marks=pytest.mark.full)])
def test_the_scan_is_killed_or_interrupted_at_random(way, count):
    with busy(way, "polling") as process:
        for _ in range(count):
            with scanning(process.pid) as command:
                wait_until(lambda: Path("steps").stat().st_size)
                time.sleep(random.uniform(0, 0.2) ** 2)
                command.send_signal(random.choice([signal.SIGKILL, signal.SIGINT]))
                command.wait()
            process.check()


@pytest.mark.parametrize("way", WAYS)
def test_ctrl_z_waits_for_the_end_of_the_pause(way):
    with busy(way) as process, scanning(process.pid, hang=1) as command:
        wait_until(lambda: noted("source"))
        os.kill(command.pid, signal.SIGTSTP)
        for thread, field in itertools.product(threads_of(command.pid), ["SigBlk", "ShdPnd"]):
            assert int(status_of(thread.name)[field], 16) >> (signal.SIGTSTP - 1) & 1
        Path("go-on").touch()
        process.check()


def test_a_stopped_process_stays_stopped():
    with busy("cloning") as process:
        os.kill(process.pid, signal.SIGSTOP)
        wait_until(lambda: states_of(process.pid) == {"T"})
        for status, step in (0, 0), (-9, 8):
            scan(process.pid, status=status, step=step, signal=9)
            wait_until(lambda: states_of(process.pid) == {"T"}, time_limit=20)
        os.kill(process.pid, signal.SIGCONT)
        process.check()


@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.full)])
def test_a_process_that_is_stopped_meanwhile_stays_stopped(stride):
    steps = count_steps("cloning")
    with busy("cloning") as process:
        for step in range(1, steps - 10, stride):
            scan(process.pid, step=step, signal=signal.SIGSTOP.value, pid=process.pid)
            wait_until(lambda: states_of(process.pid) == {"T"}, time_limit=20)
            os.kill(process.pid, signal.SIGCONT)
            process.check()


@pytest.mark.parametrize("number, status", [(signal.SIGKILL, -9), (signal.SIGHUP, 0)],
                         ids=["killed", "execs"])
@pytest.mark.parametrize("stride", [15, pytest.param(1, marks=pytest.mark.full)])
def test_the_process_ends_meanwhile(number, status, stride):
    for step in range(1, count_steps("cloning") - 10, stride):
        with busy("cloning") as process:
            result = scan(process.pid, status=None, step=step, signal=number.value, pid=process.pid)
            assert process.process.wait(60) == status
            process.process.returncode = 0
            if result.returncode == 0:
                assert facts().get("unreachable_objects", "0") == "0"
            else:
                assert result.returncode == 2
                assert any(words in result.stderr for words in [
                    "it ended as", "no such process", "Try again"]), result.stderr


def test_threads_and_children_come_and_go():
    with target("restless", "cloning", "forks") as process:
        for _ in range(5):
            scan(process.pid)
            assert facts().get("unreachable_objects", "0") == "0"


@pytest.mark.parametrize("count", [12, pytest.param(500, marks=pytest.mark.full)])
def test_a_thread_keeps_calling_exec(count):
    with target("restless", "cloning", "execs", is_ready=False, preload=()) as process:
        results = [scan(process.pid, status=None) for _ in range(count)]
        assert [result.stderr for result in results if result.returncode != 0] == []


@pytest.mark.parametrize("way", WAYS)
def test_the_first_thread_has_left(way):
    with target("leaderless", way, rate=1) as process:
        scan(process.pid)
        assert way_taken() == way and facts()["scan"] == "complete"
        assert "there are no stacks" not in scan(process.pid).stderr


def test_a_thread_that_cannot_stop_is_named_and_a_child_of_vfork_has_no_ledger():
    with target("vforks", "cloning") as process:
        assert f"its thread {process.pid} did not stop" in scan(process.pid, status=2).stderr
        assert status_of(process.pid)["TracerPid"] == "0"
        assert "there are no stacks" in scan(children_of(process.pid)[0]).stderr


def test_another_tracer_is_named():
    with target("idle", "cloning", 1) as process:
        with started("strace", "-o", "/dev/null", "-p", process.pid, preload=()) as tracer:
            wait_until(lambda: status_of(process.pid)["TracerPid"] != "0")
            assert f"strace (pid {tracer.pid}) is tracing it" in scan(process.pid, status=2).stderr


def test_the_clone_holds_no_descriptor_and_is_the_first_to_be_killed_for_memory():
    with busy("cloning") as process, scanning(process.pid, hang=1) as command:
        (clone,) = wait_until(lambda: noted("source"))
        assert clone != process.pid and has_children(process.pid)
        assert os.listdir(f"/proc/{clone}/fd") == []
        assert Path(f"/proc/{clone}/oom_score_adj").read_text() == "1000\n"
        assert Path(f"/proc/{process.pid}/oom_score_adj").read_text() != "1000\n"
        process.counts()
        os.kill(clone, signal.SIGKILL)
        Path("go-on").touch()
        assert "was killed, perhaps for lack of memory" in command.communicate()[1]
        assert command.returncode == 2 and not Path("scan.pb.gz").exists()
        process.check()
