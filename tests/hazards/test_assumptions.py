"""What the library assumes of the loader and of libunwind, though neither promises it. Each test
here fails if a new release of theirs breaks an assumption."""

import re
from pathlib import Path

import pytest
from support.build import LIBRARY, RELEASED_LIBRARY, ROOT, program, shared_library
from support.hazard import compare, unharmed
from support.process import run, run_plain
from support.profile import Profile


def assumptions(*flags):
    return program("assumptions.c", *flags)


def exported_operators():
    names = re.findall(r" (_Z[nd]\w+)", run_plain("nm", "-D", "--defined-only", LIBRARY).stdout)
    assert len(names) == 20
    return names


@pytest.mark.emulated
def test_the_loader_passes_over_the_operators_that_we_withdraw_in_a_c_program():
    found = unharmed(assumptions(), "find_symbols", *exported_operators()).stdout
    assert found.split() == ["nowhere"] * 20


@pytest.mark.emulated
def test_our_operators_stay_in_a_cxx_program():
    linked = assumptions("-Wl,--no-as-needed", "-lstdc++")
    assert run(linked, "find_symbols", *exported_operators()).stdout.split() == [LIBRARY.name] * 20


def test_our_symbol_table_is_read_only_again_afterwards():
    lines = run("cat", "/proc/self/maps").stdout.splitlines()
    first, *_ = [line.split() for line in lines if line.endswith(str(LIBRARY))]
    assert (first[1], int(first[2], 16)) in [("r--p", 0), ("r-xp", 0)]


def system_calls(*preload):
    run_plain("strace", "-o", "calls", "-E", f"LD_PRELOAD={':'.join(map(str, preload))}", "-E",
              "HEAPPROF_AT_EXIT=0", "/bin/true")
    return set(re.findall(r"(?m)^(\w+)\(", Path("calls").read_text()))


def test_libunwind_starts_with_no_system_call_beyond_the_documented_ones():
    page = (ROOT / "docs" / "safety.md").read_text()
    documented = set(re.findall(r"`(\w+)`", re.search(r"(?m)^\| Start-up \|(.*)", page)[1]))
    assert system_calls(LIBRARY) - system_calls() <= documented


def test_libunwind_still_asks_for_the_two_calls_that_we_export_to_refuse():
    """If it does not, on every release that we support, then the two exports can go."""
    listing = run_plain("ldd", LIBRARY).stdout
    (libunwind,) = re.findall(r"libunwind-\S+ => (\S+)", listing)
    assert " pipe2" in run_plain("nm", "-D", "--undefined-only", libunwind).stdout
    bindings = run("/bin/true", env={"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}, at_exit=0).stderr
    targets = re.findall(r"libunwind-\S+ \[0\] to (\S+) .* `(?:pipe2|mincore)'", bindings)
    assert set(targets) == {str(LIBRARY)}


@pytest.mark.emulated
def test_the_programs_own_pipe2_and_mincore_pass_through():
    assert unharmed(assumptions(), "use_pipe2_and_mincore").stdout == "as expected\n"


# With larger pages, the loader under qemu fails to preload the stand-in.
SMALL_PAGES = pytest.mark.parametrize("machine", ["4k"], indirect=True)


@SMALL_PAGES
@pytest.mark.parametrize("shift", [-8, 8], ids=["a field fewer", "a field more"])
@pytest.mark.emulated
def test_a_libunwind_with_another_layout_is_reported_and_does_no_harm(shift, rate):
    other = shared_library("other_libunwind.c", f"-DSHIFT={shift}")
    _, (message,) = compare(program("dumps.c"), "hold", 50, behind=[other], rate=rate)
    assert "stacks are incomplete or wrong: this system's libunwind" in message
    profile = Profile("heap.pb.gz")
    assert profile.warnings == [message]
    assert {row.frames[-1].function for row in profile.rows} == {"[incomplete]"}


@SMALL_PAGES
@pytest.mark.emulated
def test_the_same_stand_in_with_the_right_layout_passes_the_check():
    same = shared_library("other_libunwind.c", "-DSHIFT=0")
    assert unharmed(program("dumps.c"), "hold", 50, behind=[same]).stack("held")[-1] == "_start"


def test_only_the_build_for_tests_can_abort():
    def imports(library):
        return set(re.findall(r" U (\w+)", run_plain("nm", "-D", library).stdout))

    assert "abort" in imports(LIBRARY) and b"assertion failed" in LIBRARY.read_bytes()
    assert not imports(RELEASED_LIBRARY) & {"abort", "raise", "exit"}
    assert b"assertion failed" not in RELEASED_LIBRARY.read_bytes()
