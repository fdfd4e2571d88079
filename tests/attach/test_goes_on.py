"""The process works as before: after an attachment, and whenever the command is killed."""

import mmap
import os
import random
import signal
from pathlib import Path

import pytest
from support.attaching import (ATTACH, attach, attached, go_on, has_hooks, profile_of_scenario,
                               waiting)
from support.build import program, shared_library, system_library
from support.command import heapprof, refusal
from support.expected import CERTAIN
from support.hazard import plugin
from support.pausing import meddling, noted
from support.process import started, wait_until
from support.profile import Profile
from support.running import children_of, status_of

ATTACHMENTS = int(os.environ.get("SOAK_ATTACHMENTS", 20))
# The library is loaded only the first time, so a process is not used for long.
FOR_EACH_PROCESS = 5
KILLS = int(os.environ.get("SOAK_KILLS", 40))
PTRACE_SEIZE = 0x4206


def restless(threads, **options):
    return waiting(program("restless.c"), "run", threads, plugin(), **options)


def scenario(name):
    return waiting(program("attachable.c"), name)


def descriptors_of(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def signals_of(pid):
    return [status_of(pid)[field] for field in ["SigBlk", "SigIgn", "SigCgt"]]


@pytest.mark.long
@pytest.mark.parametrize("threads", [0, 3])
def test_a_restless_program_is_attached_to_again_and_again(threads):
    jemalloc = system_library("libjemalloc.so.2")
    for index in range(ATTACHMENTS // FOR_EACH_PROCESS):
        with restless(threads, preload=[jemalloc] * (index % 2)) as process:
            for rate in (["512K", "1", "4K"] * FOR_EACH_PROCESS)[index % 3:][:FOR_EACH_PROCESS]:
                with attached(process.pid, "--rate", rate, "-o", "heap.pb.gz") as command:
                    go_on(process)
                profile = Profile("heap.pb.gz")
                assert profile.losses == {} and "keeps its hooks" not in command.errors
                # No thread holds more than 64 blocks, but rows are read at different instants. A
                # missed free also counts as a loss, as soon as its address is used again.
                assert rate != "1" or profile.flat("inuse_objects")["shuffle_blocks"] < 2 * 64 * 4
            assert not has_hooks(process.pid)
            go_on(process)


@pytest.mark.long
@pytest.mark.parametrize("threads", [0, 2])
def test_the_process_lives_whenever_the_command_is_killed(threads):
    chance = random.Random(threads)
    with scenario("idle") as process:
        attach(process.pid, "--for", "1ms", **meddling())
    steps = len(noted("step"))
    assert steps > 100
    kills = 0
    while kills < KILLS // 2:
        with restless(threads) as process:
            for _ in range(2):
                killing = meddling(step=chance.randint(1, steps), signal=int(signal.SIGKILL))
                kills += attach(process.pid, "--for", "1ms", "--rate", "4K", status=None,
                                **killing).returncode < 0
                go_on(process)
            attach(process.pid, "--for", "1ms")
            assert not has_hooks(process.pid)
            wait_until(lambda: descriptors_of(process.pid) == ["0", "1", "2"], time_limit=20)


def test_a_thread_that_is_nearly_always_inside_malloc_is_borrowed_outside_it():
    """On a crowded machine, the five seconds of a search may hold too few tries."""
    def try_once():
        with scenario("hammer") as process:
            result = attach(process.pid, "--for", "1ms", status=None)
        assert result.returncode == 0 or "none of its threads came to a point" in result.stderr
        return result.returncode == 0

    assert sum(try_once() for _ in range(6)) >= 4


@pytest.mark.parametrize("protection", [mmap.PROT_READ, 0], ids=["running", "in_a_handler"])
def test_a_thread_in_the_bytes_that_a_hook_replaces_goes_on(protection):
    with waiting(program("attachable.c"), "stay_in_prologue", protection,
                 preload=[shared_library("odd_prologues.c")]) as process, attached(process.pid):
        go_on(process)


def test_nothing_of_ours_is_left_to_run():
    os.mkdir("its_own")
    with waiting(program("attachable.c"), "idle", popen={"cwd": "its_own"}) as process:
        before = descriptors_of(process.pid), signals_of(process.pid)
        with attached(process.pid):
            assert has_hooks(process.pid)
            assert (descriptors_of(process.pid), signals_of(process.pid)) == before
            go_on(process)
        assert not has_hooks(process.pid)
        assert (descriptors_of(process.pid), signals_of(process.pid)) == before
        assert "is not profiled" in refusal("dump", process.pid)
    assert os.listdir("its_own") == []


def test_errno_and_dlerror_are_kept_and_no_library_is_named_after_a_descriptor():
    with scenario("report_afterwards") as process:
        attach(process.pid, "--for", "1ms")
        error, *libraries = go_on(process).splitlines()
    assert error.startswith("/no/such/library: ")
    assert "libheapprof-attach.so" in libraries and not any("/proc" in each for each in libraries)


def resident_ledger(pid):
    """In KiB."""
    parts = Path(f"/proc/{pid}/smaps").read_text().split("heapprof-ledger")[1:]
    return sum(int(part.split("Rss:")[1].split()[0]) for part in parts)


def test_the_memory_of_a_large_ledger_is_given_back():
    with waiting(program("counts.c"), "known", env={"PAUSE_AROUND": "1"}) as process:
        with attached(process.pid, "--rate", 1):
            go_on(process)
            assert resident_ledger(process.pid) > 100
        assert resident_ledger(process.pid) == 0
        sizes = set()
        for _ in range(3):
            attach(process.pid, "--for", "1ms")
            sizes.add(status_of(process.pid)["VmSize"])
        assert len(sizes) == 1


def test_a_killed_command_leaves_a_process_that_samples_nothing_and_can_be_attached_to():
    with scenario("idle") as process:
        with attached(process.pid, "--rate", "2G", status=-signal.SIGKILL) as command:
            go_on(process)
            command.kill()
            command.wait()
        assert has_hooks(process.pid) and "is not profiled" in refusal("dump", process.pid)
        go_on(process)
        with attached(process.pid, "--rate", 1):
            go_on(process)
        assert not has_hooks(process.pid)
    profile = Profile("heap.pb.gz")
    assert profile.counts("freed") == (1, CERTAIN, 0, 0)
    assert profile.counts("kept") == (1, 100, 1, 100)


def test_a_forked_child_is_not_in_the_profile_and_can_be_attached_to():
    with scenario("fork_later") as process:
        with attached(process.pid, "--rate", 1):
            go_on(process)
            (child,) = children_of(process.pid)
            assert "is not profiled" in refusal("dump", child)
        assert Profile("heap.pb.gz").lacks("kept")
        with attached(child, "--rate", 1):
            go_on(process)
        assert Profile("heap.pb.gz").counts("kept") == (1, 100, 1, 100)
        assert not has_hooks(child)


def test_an_exec_ends_the_attachment():
    with scenario("exec_later") as process:
        with started(*ATTACH, process.pid, "--rate", 1, preload=()) as command:
            assert "attached to" in command.stderr.readline()
            go_on(process)
            assert "gone on to another program" in command.communicate(timeout=60)[1]
        assert command.returncode == 0 and Profile("heap.pb.gz").counts("kept") == (1, 100, 1, 100)


def test_a_process_whose_main_thread_has_left_is_attached_to():
    with scenario("leave_main_thread") as process:
        wait_until(lambda: status_of(process.pid)["State"].startswith("Z"))
        with attached(process.pid, "--rate", 1):
            go_on(process)
    assert Profile("heap.pb.gz").stack("kept")[:3] == ("kept", "idle", "linger")


def test_a_process_that_is_stopped_meanwhile_loses_its_hooks_and_stays_stopped():
    with scenario("idle") as process:
        with attached(process.pid):
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: status_of(process.pid)["State"].startswith("T"))
        wait_until(lambda: status_of(process.pid)["State"].startswith("T"))
        assert not has_hooks(process.pid)
        process.send_signal(signal.SIGCONT)


def test_a_thread_that_cannot_stop_holds_up_the_others_only_once():
    with scenario("vfork_later") as process:
        with started(*ATTACH, process.pid, **meddling()) as command:
            assert "attached to" in command.stderr.readline()
            go_on(process)
            Path("steps").write_text("")
            command.terminate()
            assert "keeps its hooks" in command.communicate(timeout=60)[1]
        assert noted("step").count(PTRACE_SEIZE) == 2


def test_a_sample_takes_little_of_a_fibers_stack(rate):
    profile = profile_of_scenario(program("attachable.c"), "measure_fiber", rate=rate)
    assert profile.stack("kept") == ("kept", "allocate_on_fiber")
    assert int(profile.stdout) < 2560


def test_a_scan_finds_no_block_of_ours_afterwards():
    with scenario("idle") as process:
        attach(process.pid, "--for", "1ms")
        assert "Unreachable: nothing" in heapprof("scan", process.pid).stdout
