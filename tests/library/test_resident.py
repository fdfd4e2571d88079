"""The kernel's split of the resident set in each kind of dump, and its history."""

import os
import signal
import struct
from pathlib import Path

import pytest
from support.build import program
from support.command import answer, heapprof, refusal
from support.hazard import in_namespaces, require_root
from support.process import dump_by_signal, profile_of, started, wait_until
from support.profile import Profile
from support.running import after, children_of, running, status_of

MIB = 1 << 20
FIELDS = {"resident_bytes": "VmRSS", "resident_anonymous_bytes": "RssAnon",
          "resident_file_bytes": "RssFile", "resident_shared_bytes": "RssShmem",
          "swap_bytes": "VmSwap", "resident_peak_bytes": "VmHWM"}


def subject(*arguments):
    return program("resident_set.c", "-rdynamic"), *arguments


def kernels_figures(pid):
    status = status_of(pid)
    return pytest.approx({fact: 1024 * int(status[name].split()[0])
                          for fact, name in FIELDS.items()}, abs=1.5 * MIB)


def figures(profile):
    return {fact: int(profile.facts[fact]) for fact in FIELDS}


def history(profile):
    """The anonymous bytes by the millisecond."""
    readings = [each.split(":") for each in profile.facts.get("resident_history", "").split()]
    return {int(reading[0]): int(reading[2]) for reading in readings}


@pytest.mark.parametrize("groups", [0, 4000])
def test_every_kind_of_dump_has_the_kernels_figures(groups):
    if groups:
        require_root()
    with started(*subject("take_each_kind", groups), state_dir="state") as process:
        process.stdout.readline()
        expected = kernels_figures(process.pid)
        heapprof("dump", "-o", "command.pb.gz", process.pid)
        assert figures(Profile("command.pb.gz")) == expected
        assert figures(dump_by_signal(process.pid)) == expected
        process.kill()
        process.wait()
    heapprof("dump", "-o", "killed.pb.gz", "state")
    assert figures(Profile("killed.pb.gz")) == expected


def test_without_proc_the_figures_are_absent():
    hidden = [*in_namespaces("--mount"), *after("mount -t tmpfs none /proc")]
    facts = profile_of(*hidden, *subject("creep"), watch_resident=1).facts
    assert facts["command"].startswith("resident_set")
    assert {key: value for key, value in facts.items() if key.startswith(("resident", "swap"))} == {
        "resident_bytes": "0"}


@pytest.mark.parametrize("setting", [{"watch_resident": 1}, {"state_dir": "state"},
                                     {"interval": "1h"}, {"growth": "1G"}], ids=str)
def test_samples_note_a_history(setting):
    readings = history(profile_of(*subject("creep"), **setting))
    assert len(readings) > 50 and max(readings) >= 99_000
    assert all(0 <= size - time // 1000 * MIB < 1.5 * MIB for time, size in readings.items())
    found = answer("leaks", "heap.pb.gz")["resident"]
    assert found["trend"] == "growing"
    assert found["trend_bytes"] == pytest.approx(found["trend_ms"] / 1000 * MIB, rel=0.05)


@pytest.mark.parametrize("setting", [{}, {"state_dir": "state", "watch_resident": 0}], ids=str)
def test_samples_that_open_no_files_leave_proc_alone(setting):
    assert set(history(profile_of(*subject("creep"), **setting))) <= {100_000}


def test_a_dump_is_in_the_history_of_later_ones():
    last = profile_of(*subject("dump_twice"))
    assert history(last) == {1000: int(Profile("first.pb.gz").facts["resident_anonymous_bytes"])}


def test_the_history_keeps_one_reading_for_each_of_the_newest_bins():
    profile = profile_of(*subject("age"), watch_resident=1)
    times = list(history(profile))
    assert len(times) == 96 and times[-1] > 0.9 * int(profile.facts["uptime_ms"])
    assert all(1.015 < later / earlier < 1.09 for earlier, later in zip(times, times[1:]))


def test_a_killed_process_leaves_its_history_and_a_damaged_one_is_refused():
    with started(*subject("creep"), state_dir="state") as process:
        process.stdout.readline()
        process.kill()
        process.wait()
    heapprof("dump", "state")
    whole = history(Profile("heap.pb.gz"))
    facts = Profile("heap.pb.gz").facts
    assert facts["resident_ms"] == "99000"
    assert int(facts["resident_anonymous_bytes"]) == whole[99_000]

    (path,) = Path("state").iterdir()
    data = bytearray(path.read_bytes())
    cell = data.index(struct.pack("<Q", 99_000 << 40 | 99_000))
    # This is what a kill leaves that comes after the first word of a later reading.
    data[cell:cell + 8] = struct.pack("<Q", 101_000 << 40 | 101_000)
    path.write_bytes(data)
    heapprof("dump", "state")
    del whole[99_000]
    assert history(Profile("heap.pb.gz")) == whole
    assert int(Profile("heap.pb.gz").facts["resident_ms"]) == max(whole)

    record = data.index(struct.pack("<I", 7 << 24 | 5384 // 8))
    link = data.index(struct.pack("<I", record // 8), 4096)
    data[link:link + 4] = struct.pack("<I", 0xFFFFFF)
    path.write_bytes(data)
    assert "is damaged" in refusal("dump", path)


def test_run_keeps_the_history_from_outside_and_leads_with_a_gap():
    with running(program("footprint.c"), "fragments", 4000) as process:
        process.stdout.readline()
        pid = children_of(process.pid)[-1]
        expected = kernels_figures(pid)

        def readings():
            heapprof("dump", "-o", "now.pb.gz", pid)
            return [size for size in history(Profile("now.pb.gz")).values() if size > 100 * MIB]

        wait_until(lambda: len(readings()) >= 3)
        os.kill(pid, signal.SIGKILL)
        summary = process.communicate(timeout=60)[1].partition("heapprof: footprint")[2]
    assert figures(Profile("heap.pb.gz")) == expected
    assert len(history(Profile("heap.pb.gz"))) >= 3
    assert summary.splitlines()[1].startswith("The process had 1")
    assert "heapprof memory PID" in summary


def test_a_process_that_has_exited_under_run_has_the_figures_of_its_exit():
    result = heapprof("run", "--rate", 1, program("footprint.c"), "live_blocks")
    facts = Profile("heap.pb.gz").facts
    assert 58 * MIB <= int(facts["resident_anonymous_bytes"]) < 62 * MIB
    assert "resident_ms" not in facts and "heapprof memory" not in result.stderr
