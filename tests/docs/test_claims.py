"""What the manual says about cases that are easy to describe wrongly."""

import signal
from pathlib import Path

import pytest
from support.build import FLAGS, PROGRAMS, program
from support.command import heapprof
from support.process import (dump_by_signal, numbered_dumps, run, run_plain, started,
                             without_randomisation)
from support.profile import Profile


def sanitized(compiler, sanitizer):
    """The words that run dumps.c, built so."""
    run_plain(compiler, *FLAGS, "-O0", f"-fsanitize={sanitizer}", "-o", "app", PROGRAMS / "dumps.c",
              "-ldl")
    return [*without_randomisation(), "./app"]


def outcome(result):
    if "ASan runtime does not come first" in result.stderr:
        return "refuses to start"
    assert result.returncode == 0
    if "not profiling" in result.stderr:
        return "declined"
    if not Path("heap.pb.gz").exists() or not Profile("heap.pb.gz").flat("alloc_objects"):
        return "nothing recorded"
    assert Profile("heap.pb.gz").flat("alloc_objects")["held"] == 3
    return "profiled"


@pytest.mark.parametrize("compiler, sanitizer, expected", [
    ("gcc", "address", "refuses to start"), ("clang", "address", "nothing recorded"),
    ("gcc", "thread", "declined"), ("clang", "thread", "nothing recorded"),
    ("gcc", "leak", "profiled"), ("clang", "leak", "nothing recorded"),
    ("gcc", "undefined", "profiled"), ("clang", "undefined", "profiled")])
def test_sanitizers_fare_as_the_safety_page_says(compiler, sanitizer, expected):
    command = [*sanitized(compiler, sanitizer), "hold", 3]
    options = {"rate": 1, "status": None, "env": {"LSAN_OPTIONS": "detect_leaks=0"}}
    assert outcome(run(*command, **options)) == expected
    Path("heap.pb.gz").unlink(missing_ok=True)
    assert outcome(heapprof("run", "--", *command, **options)) == expected


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_undefined_behaviour_build_survives_the_dump_signal(compiler):
    run(*sanitized(compiler, "undefined"), "end_by", int(signal.SIGUSR2))


def test_an_exit_dump_replaces_the_commands_dump_but_not_a_signalled_one():
    for ask, survivor in [(lambda pid: heapprof("dump", pid), "exit"), (dump_by_signal, "signal")]:
        with started(program("dumps.c"), "busy", state_dir="state") as process:
            process.stdout.readline()
            ask(process.pid)
            assert Profile("heap.pb.gz").facts["reason"] != "exit"
            process.communicate("")
        assert Profile("heap.pb.gz").facts["reason"] == survivor


def test_keeping_no_dumps_leaves_only_the_short_name():
    run(program("dumps.c"), "hold", 3, keep=0)
    assert Path("heap.pb.gz").exists() and numbered_dumps() == []


def test_without_an_exit_dump_the_state_file_stays_and_has_the_resident_size():
    run(program("dumps.c"), "hold", 3, rate=1, at_exit=0, state_dir="state")
    heapprof("dump", "state")
    assert int(Profile("heap.pb.gz").facts["resident_bytes"]) > 0
