"""The variables, well and badly written, and what the library says."""

import os
import pty
import signal
from pathlib import Path

import pytest
from support.build import LIBRARY, program
from support.process import DEFAULT_RATE, profile_of, run, run_plain
from support.profile import Profile


@pytest.mark.parametrize("text, rate", [
    ("524288", DEFAULT_RATE), ("64k", 65536), ("64KB", 65536), (" 64 KiB\r", 65536),
    ("0.25M", 262144), ("2g", 2 << 30), ("", DEFAULT_RATE), ("  ", DEFAULT_RATE)])
def test_sizes_are_read_as_people_write_them(text, rate):
    assert profile_of(program("dumps.c"), "hold", 1, rate=text).period == rate


def test_rate_zero_records_nothing():
    assert profile_of(program("dumps.c"), "hold", 100, rate=0).rows == []


@pytest.mark.parametrize("name, value", [
    ("rate", "fast"), ("rate", "-1"), ("rate", "3G"), ("rate", "0.5"), ("rate", "9" * 30),
    ("out", "/dev/null"), ("out", "x" * 5000), ("signal", "KILL"), ("signal", "SEGV"),
    ("signal", "99"), ("signal", "32"), ("signal", "RTMIN+99"), ("at_exit", "maybe"),
    ("growth", "10 miles"), ("interval", "5y"), ("keep", "-2"), ("depth", "0"), ("depth", "1025"),
    ("max_memory", "1K"), ("seed", "abc"), ("log", "loud"), ("rates", "1"), ("", "1")])
def test_a_bad_setting_gets_one_line_and_the_default(name, value):
    (line,) = run(program("dumps.c"), "hold", 50, **{name: value}).stderr.splitlines()
    assert line.startswith(f"heapprof: HEAPPROF_{name.upper()}")
    profile = Profile("heap.pb.gz")
    assert profile.period == DEFAULT_RATE and profile.stack("held")[-1] == "_start"


def test_a_bad_value_cannot_drive_the_terminal():
    line = run(program("dumps.c"), "hold", 1, rate="\x1b[2J\nrm").stderr
    assert r"=\x1b[2J\x0arm " in line and line.count("\n") == 1


def test_quiet_says_nothing_even_of_errors():
    assert run(program("dumps.c"), "hold", 1, log="QUIET", rate="?", out="/proc/x/").stderr == ""


def test_info_names_the_files():
    result = run(program("dumps.c"), "hold", 1, log="info")
    assert result.stderr == (
        f"heapprof: wrote {Path.cwd()}/heap.{result.pid}.0001.pb.gz and heap.pb.gz\n")


def test_a_terminal_gets_info_by_default():
    screen, terminal = pty.openpty()
    run(program("dumps.c"), "hold", 1, popen={"stderr": terminal})
    os.close(terminal)
    assert os.read(screen, 1000).startswith(b"heapprof: wrote ")
    os.close(screen)


@pytest.mark.parametrize("depth, stack", [(1, ("held", "[truncated]")),
                                          (3, ("held", "hold", "main", "[truncated]"))])
def test_depth_cuts_stacks_and_marks_the_cut(depth, stack):
    assert profile_of(program("dumps.c"), "hold", 50, depth=depth).stack("held") == stack


def test_a_stack_that_just_fits_is_not_marked():
    whole = profile_of(program("dumps.c"), "hold", 50).stack("held")
    assert profile_of(program("dumps.c"), "hold", 50, depth=len(whole)).stack("held") == whole


def test_only_the_allocator_a_few_libc_names_and_the_api_are_exported():
    names = run_plain("nm", "-DC", "--defined-only", "--format=just-symbols", LIBRARY).stdout
    operators = [name for name in names.splitlines() if name.startswith("operator ")]
    assert len(operators) == 20
    assert set(names.splitlines()) - set(operators) == {
        "malloc", "calloc", "realloc", "reallocarray", "free", "cfree", "free_sized",
        "free_aligned_sized", "posix_memalign", "aligned_alloc", "memalign", "valloc", "pvalloc",
        "execve", "execvpe", "fexecve", "execv", "execvp", "strdup", "strndup", "sigaction",
        "signal", "bsd_signal", "ssignal", "sysv_signal", "__sysv_signal", "sigset",
        "_exit", "_Exit", "pipe2", "mincore", "prctl", "pthread_setname_np",
        "heapprof_active", "heapprof_dump",
        "heapprof_set_rate", "heapprof_stats", "heapprof_track", "heapprof_untrack",
        "mmap", "mmap64", "munmap", "mremap", "mprotect", "pkey_mprotect", "sbrk",
        "pthread_create", "pthread_detach", "pthread_join", "pthread_tryjoin_np",
        "pthread_timedjoin_np", "pthread_clockjoin_np", "thrd_create", "thrd_detach", "thrd_join"}


def test_every_signal_that_can_dump_is_known_by_its_name():
    for number in signal.Signals:
        if number < signal.SIGRTMIN and number.name != "SIGIO":
            result = run("sed", "-n", "/SigCgt/p", "/proc/self/status", signal=number.name)
            crash_or_unstoppable = number in {4, 5, 6, 7, 8, 9, 11, 19, 31}
            assert bool(result.stderr) == crash_or_unstoppable, number
            assert crash_or_unstoppable or int(result.stdout.split()[1], 16) >> number - 1 & 1
