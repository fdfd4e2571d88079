"""`cpu --wall` and `threads`."""

import json
import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.attaching import read_until_ready
from support.command import answer
from support.hazard import require_root
from support.process import run_plain, started, wait_until
from support.profile import Profile
from support.running import status_of
from support.timing import NOBODY, on_one_cpu, states_of, ways

STATES = {"await_answer": "I/O", "take_lock": "lock", "doze": "sleep", "heavy": "running"}
READER = r"\x1b[2J) <b>"
KINDS = {"idle": ("sleep", ["await_work"]), "posted": ("sleep", ["await_post"]),
         "blocked": ("lock", ["take_lock", "be_blocked"]),
         READER: ("I/O", ["await_answer", "be_reading"]),
         "joining": ("sleep", ["join_thread", "be_joining"]),
         "sleeping": ("sleep", ["sleep_with_room", "be_sleeping"]),
         "spinning": ("running", ["heavy", "be_spinning"]),
         "spending": ("I/O", ["pause_for_test", "every_kind", "main"])}


@ways()
def test_wall_time_is_within_its_intervals_and_adds_up_to_the_clock(way):
    hz = 99 if way.is_refused else 499
    profile = way.record("--wall", "--hz", hz, "--", way.program(), "waits", 2000)
    sites = {site["function"]: site for site in answer("top", "cpu.pb.gz")["sites"]}
    for name, state in STATES.items():
        value, (low, high) = sites[name]["cum"], sites[name]["cum_interval"]
        assert 2 * low - value < profile.truth[name] < 2 * high - value, name
        by_state = Counter()
        for row in profile.rows:
            if name in [frame.function for frame in row.frames]:
                by_state[row.labels["state"]] += row.values["wall"]
        assert by_state.most_common(1)[0][0] == state
        assert re.search(rf"(?m) {state} +{name}(  spending.c:|$)", profile.summary)
    threads = {site["thread"]: site["flat"]
               for site in answer("top", "--by", "thread", "cpu.pb.gz")["sites"]}
    assert threads["spending"] == pytest.approx(profile.truth["clock"], rel=0.03)
    assert profile.total("wall") == pytest.approx(2 * profile.truth["clock"], rel=0.03)
    assert {site["state"] for site in answer("top", "--by", "state", "cpu.pb.gz")["sites"]} == set(
        STATES.values())


@ways("unprivileged", "refused")
def test_the_running_time_of_short_threads_does_not_go_to_their_namesakes(way):
    script = f"{way.program()} bursts 100; ./spending short_threads 1000 1"
    profile = way.record("--wall", "--hz", 99, "--", "sh", "-c", script)
    running = sum(row.values["wall"] for row in profile.rows if row.labels["state"] == "running")
    assert profile.lacks("heavy") or profile.cum("wall")["heavy"] < 0.6 * running
    assert way.is_refused or "of the running time is under [unsampled]. A thr" in profile.summary


def test_the_looks_go_first_on_a_busy_cpu_and_the_command_is_scheduled_as_before(way):
    def slices(text):
        return [int(value) for value in re.findall(r"(?m)^se\.slice +: +(\d+)", text)]

    script = "sleep 0.5; cat /proc/$$/sched /proc/$PPID/task/*/sched; ps -L -o nice= $PPID >nice"
    result = run_plain("nice", "-n", 3, *way.command, "cpu", "--wall", "--", "sh", "-c", script)
    assert {int(word) for word in Path("nice").read_text().split()} == {min(os.nice(0) + 3, 19)}
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12):
        [usual] = slices(Path("/proc/self/sched").read_text())
        command, *ours = slices(result.stdout)
        assert min(ours) < command == usual


@ways("unprivileged", "refused")
def test_looks_that_had_to_wait_for_a_cpu_are_reported(way):
    """A batch thread never takes the CPU from another when it wakes."""
    with started(*on_one_cpu(), way.program(), "spinners", 1, preload=()) as rival:
        read_until_ready(rival)
        words = [*on_one_cpu(), "chrt", "--batch", 0, *way.command, "cpu", "--wall", "--",
                 "./spending", "work_and_pauses", 1000]
        result = run_plain(*words)
    assert re.search(r"had to wait for a CPU in [\d.]+% of its looks", result.stderr)


def test_context_switches_are_counted(way):
    profile = way.record("--wall", "--", way.program(), "naps", 500)
    assert 450 <= int(profile.facts["voluntary_switches"]) < 560
    assert re.search(r"Context switches: \d+ voluntary and \d+ involuntary", profile.summary)
    with started(*way.user, way.program(), "naps", 10**7, preload=()) as process:
        way.heapprof("threads", process.pid)
        before = int(status_of(process.pid)["voluntary_ctxt_switches"])
        profile = way.record("--wall", process.pid, "--for", "0.7s")
        after = int(status_of(process.pid)["voluntary_ctxt_switches"])
    assert (after - before) / 4 < int(profile.facts["voluntary_switches"]) <= after - before


def switches_of_waiting(pid):
    return {tid: status_of(tid)["voluntary_ctxt_switches"]
            for tid in os.listdir(f"/proc/{pid}/task") if status_of(tid)["Name"] != "spinning"}


@ways("unprivileged", "refused")
def test_a_thousand_waiting_threads_add_up_and_are_never_woken(way):
    with way.every_kind(1000) as process:
        before = switches_of_waiting(process.pid)
        result = way.heapprof("cpu", "--wall", process.pid, "--for", "0.6s", "--json")
        way.heapprof("threads", process.pid)
        assert switches_of_waiting(process.pid) == before
    summary = json.loads(result.stdout)
    assert summary["total"] == pytest.approx(1006e9 * summary["seconds"], rel=0.01)
    first = summary["by_state"][0]
    assert (first["function"], first["state"]) == ("await_work", "sleep")
    assert first["value"] == pytest.approx(999e9 * summary["seconds"], rel=0.01)


@ways()
@pytest.mark.parametrize("flags", [[], ["-O0", "-fno-omit-frame-pointer"]], ids=["lean", "framed"])
def test_every_thread_has_its_name_state_and_whole_stack(way, flags):
    with way.every_kind(4, *flags) as process:
        result = way.heapprof("threads", "--json", "-o", "threads.pb.gz", process.pid)
        ids = sorted(map(int, os.listdir(f"/proc/{process.pid}/task")))
    threads = json.loads(result.stdout)["threads"]
    assert sorted(thread["tid"] for thread in threads) == ids
    for thread in threads:
        own = [frame["function"] for frame in thread["stack"]
               if frame.get("file", "").endswith((".c", ".h"))]
        state, functions = KINDS[thread["thread"]]
        assert thread["state"] == state
        assert own[-len(functions):] == functions and (own == functions or state == "running")
    profile = Profile("threads.pb.gz")
    assert profile.total("threads") == 10 and profile.lacks("[incomplete]")
    assert way.is_refused == ("stopped for up to" in result.stderr and "seccomp" in result.stderr)


def test_a_stop_makes_a_sleeper_of_a_running_thread_and_leaves_a_poll_as_it_was(way):
    def states():
        threads = json.loads(way.heapprof("threads", "--json", process.pid).stdout)["threads"]
        return [thread["state"] for thread in sorted(threads, key=lambda each: each["tid"])]

    with started(*way.user, way.program(), "spinners", 1, preload=()) as process:
        wait_until(lambda: states_of(process.pid) == ["S", "R"])
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: states_of(process.pid) == ["T", "T"])
        assert states()[1] == "sleep" and states_of(process.pid) == ["T", "T"]
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: states_of(process.pid) == ["S", "R"])
        assert states() == ["I/O", "running"]


def test_the_time_of_a_program_that_may_not_be_read_is_counted_and_explained(way):
    require_root()
    os.chmod(shutil.copy("/bin/sleep", "."), 0o711)
    profile = way.record("--wall", "--", "./sleep", 0.5)
    assert profile.flat("wall")["[unsampled]"] > 4e8
    assert "1 of the processes may not be read" in profile.summary


def test_pythons_global_lock_is_a_lock_and_its_sleep_is_not(way):
    script = """import threading, time
def spin():
    while time.monotonic() < end:
        pass
end = time.monotonic() + 0.6
for _ in range(2):
    threading.Thread(target=spin).start()
time.sleep(0.6)"""
    way.record("--wall", "--", "/usr/bin/python3", "-c", script)
    states = {site["state"]: site["flat"]
              for site in answer("top", "--by", "state", "cpu.pb.gz")["sites"]}
    assert 1e8 < states["lock"] and states["sleep"] == pytest.approx(6e8, rel=0.2)


def test_equal_stacks_are_grouped_and_names_stay_text(way):
    with way.every_kind(3) as process:
        text = way.heapprof("threads", process.pid).stdout
        shallow = way.heapprof("threads", "--depth", 1, "--focus", "be_blocked", process.pid).stdout
    assert text.startswith(
        f"spending, pid {process.pid}: 9 threads (running 1, lock 1, I/O 2, sleep 5)\n\n"
        "1 thread, running: spinning ")
    assert re.search(r"\n3 threads, sleep: idle( \d+){3}\n(    .*\n)+    await_work  spend", text)
    assert f"1 thread, I/O: {READER} " in text and "\x1b" not in text
    assert re.fullmatch(r".*\n\n1 thread, lock: blocked \d+\n    .*\n    and \d+ more\n", shallow)


@pytest.mark.parametrize("words", [["threads"], ["cpu", "--for", "1s"]])
def test_another_users_process_is_refused_with_the_cause(way, words):
    user = NOBODY if os.geteuid() == 0 else []
    result = run_plain(*user, "./heapprof", *words, 1, status=2)
    assert re.fullmatch(r"heapprof: process 1: .*\broot\b.*\n", result.stderr)
    assert not os.path.exists("cpu.pb.gz")
