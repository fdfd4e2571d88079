"""A debug file that changes while it is open causes no crash and no wrong name."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from support.build import FLAGS, PROGRAMS, program, shared_library
from support.command import COMMAND, by_function
from support.process import run, run_plain, started
from support.server import serving

MIB = 1 << 20


def pad(path, size):
    os.truncate(path, os.path.getsize(path) + size)


def build(*flags, inlined="inlined", build_id="sha1"):
    for part in "first", "second":
        run_plain("gcc", *FLAGS, *flags, "-fPIC", f"-DPART={part}", f"-DINLINED={inlined}_{part}",
                  "-c", PROGRAMS / "changing_files.c", "-o", f"{part}.o")
    run_plain("gcc", "-shared", f"-Wl,--build-id={build_id}", "-o", "built.so", "first.o",
              "second.o")


def install_stripped():
    run_plain("objcopy", "--strip-debug", "--add-gnu-debuglink=built.so", "built.so", "lib.so")


def with_debug_file(size, **options):
    build(**options)
    pad("built.so", size)
    install_stripped()
    return "built.so"


def with_split_file(size):
    build("-gsplit-dwarf")
    os.rename("built.so", "lib.so")
    pad("first.dwo", size)
    return "first.dwo"


def with_package(size):
    build("-gsplit-dwarf", "-gdwarf-4", "-O0")
    os.rename("built.so", "lib.so")
    run_plain("dwp", "-e", "lib.so", "-o", "lib.so.dwp")
    for part in "first", "second":
        os.remove(f"{part}.dwo")
    pad("lib.so.dwp", size)
    return "lib.so.dwp"


def with_shared_file(size):
    build()
    shutil.copy("built.so", "lib.so")
    run_plain("dwz", "-m", "common.debug", "lib.so", "built.so")
    pad("common.debug", size)
    return "common.debug"


@contextlib.contextmanager
def calling(*pairs):
    """Gives a server, and a function that lets the program make its next call."""
    with started(program("changing_files.c"), "call", *pairs, rate=1) as process:
        def go_on():
            process.stdin.write("\n")
            process.stdin.flush()
            assert process.stdout.readline() == "ready\n"

        assert process.stdout.readline() == "ready\n"
        with serving(process.pid) as server:
            yield server, go_on


def both_parts():
    return calling(Path.cwd() / "lib.so", "first", Path.cwd() / "lib.so", "second")


def inlined_in(server):
    response = server.get("/debug/pprof/heap")
    assert response.status == 200
    Path("fetched").write_bytes(response.body)
    return {name for name in by_function("top", "cum", "--no-symbolize", "fetched")
            if name.endswith(("_first", "_second"))}


BOTH = {"inlined_first", "inlined_second"}


@pytest.mark.parametrize("size", [0, MIB], ids=["small", "large"])
@pytest.mark.parametrize("prepare", [with_debug_file, with_split_file, with_package,
                                     with_shared_file])
def test_a_file_that_is_truncated_while_it_is_open_kills_nothing(prepare, size):
    path = prepare(size)
    with both_parts() as (server, go_on):
        assert inlined_in(server) == {"inlined_first"}
        os.truncate(path, 0)
        go_on()
        assert inlined_in(server) <= BOTH


def test_the_loss_is_reported_and_the_lines_come_back_with_the_file():
    build()
    pad("built.so", MIB)
    shutil.copy("built.so", "lib.so")
    with both_parts() as (server, go_on):
        assert inlined_in(server) == {"inlined_first"}
        go_on()
        os.truncate("lib.so", 0)
        assert inlined_in(server) == set()
        assert "truncated or rewritten" in server.process.stderr.readline()
        shutil.copyfile("built.so", "lib.so")
        assert inlined_in(server) == BOTH


@pytest.mark.parametrize("size", [0, MIB], ids=["small", "large"])
def test_another_build_that_is_written_over_it_with_the_same_size_and_date_gives_no_names(size):
    with_debug_file(size, inlined="another")
    other = Path("built.so").read_bytes()
    before = os.stat(with_debug_file(size))
    assert len(other) == before.st_size
    with both_parts() as (server, go_on):
        assert inlined_in(server) == {"inlined_first"}
        with open("built.so", "r+b") as file:
            file.write(other)
        os.utime("built.so", ns=(before.st_atime_ns, before.st_mtime_ns))
        go_on()
        assert inlined_in(server) <= BOTH


@pytest.mark.parametrize("remove", [os.remove, lambda path: os.rename(path, "elsewhere")],
                         ids=["deleted", "renamed"])
def test_a_file_that_only_loses_its_name_goes_on_giving_lines(remove):
    path = with_debug_file(MIB)
    with both_parts() as (server, go_on):
        assert inlined_in(server) == {"inlined_first"}
        remove(path)
        go_on()
        assert inlined_in(server) == BOTH


def while_reading(action, **options):
    """Acts in `top` at the moment when it has mapped the debug file and opens the .dwo file."""
    build("-gsplit-dwarf")
    pad("built.so", MIB)
    install_stripped()
    run(program("changing_files.c"), "call", Path.cwd() / "lib.so", "first", rate=1)
    hook = shared_library("at_split_file.c", f"-D{action}")
    return run(COMMAND, "top", preload=[hook], **options)


@pytest.mark.parametrize("blocked", [[], [signal.SIGBUS]], ids=["usual", "blocked as in run"])
def test_a_file_that_is_truncated_in_the_middle_of_a_look_up_gives_no_lines(blocked):
    result = while_reading(
        "TRUNCATE", popen={"preexec_fn": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, blocked)})
    assert "truncated or rewritten" in result.stderr
    assert " first\n" in result.stdout and "inlined_first" not in result.stdout


def test_a_bus_error_that_is_sent_during_a_look_up_is_not_swallowed():
    while_reading("SIGNAL", status=-signal.SIGBUS)


def test_ever_more_files_take_few_descriptors_and_bounded_memory():
    """Each process has the library under a path of its own."""
    build()
    pad("built.so", 4 * MIB)
    for number in range(150):
        os.link("built.so", f"large{number}.so")
        run(program("changing_files.c"), "call", Path.cwd() / f"large{number}.so", "first", rate=1,
            out=f"{number}/")
    dumps = [f"{number}/heap.pb.gz" for number in range(150)]
    limited = ["sh", "-c", 'ulimit -n 100 && ulimit -v 400000 && exec "$@"', "-", COMMAND]
    result = run_plain(*limited, "flame", "--folded", "--focus", "first", *dumps)
    assert result.stderr == "" and ";first;inlined_first 150000\n" in result.stdout
