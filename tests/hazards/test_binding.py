"""Calls that reach the allocator, or our library, by an unusual way."""

import os
import re
import sys

import pytest
from support.build import LIBRARY, PROGRAMS, program, shared_library, system_library
from support.command import heapprof
from support.expected import CERTAIN, check_counts, check_entry_points
from support.hazard import compare, plugin, unharmed
from support.process import run, run_plain, without_randomisation
from support.profile import Profile

JEMALLOC = "libjemalloc.so.2"
BINDINGS = {
    "ctypes": """
import ctypes
libc = ctypes.CDLL("libc.so.6")
libc.strdup.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
strdup, free = libc.strdup, libc.free
""",
    "cffi": """
import _cffi_backend as cffi
libc = cffi.load_library("libc.so.6")
text = cffi.new_pointer_type(cffi.new_primitive_type("char"))
strdup = libc.load_function(cffi.new_function_type((text,), text), "strdup")
free = libc.load_function(cffi.new_function_type((text,), cffi.new_void_type()), "free")
"""}


@pytest.mark.parametrize("binding", BINDINGS)
def test_what_python_frees_through_libcs_handle_is_not_live(binding):
    script = "for each in [strdup(b'x' * 99_999) for _ in range(200)][1:]: free(each)"
    profile = unharmed(sys.executable, "-c", BINDINGS[binding] + script, rate=1)
    rows = [row for row in profile.rows
            if "strdup" in row.frames[0].function and row.labels["bytes"] == 128 << 10]
    assert sum(row.values["alloc_space"] for row in rows) == 200 * 100_000
    assert sum(row.values["inuse_space"] for row in rows) == 100_000
    assert profile.losses == {}


@pytest.mark.parametrize("library, behind", [("libc.so.6", []), ("libm.so.6", []),
                                             (JEMALLOC, [JEMALLOC])])
def test_each_function_from_a_librarys_handle_counts_once(library, behind, plan):
    profile = unharmed(program("handles.c"), "through_a_handle", library, plan.size,
                       behind=list(map(system_library, behind)), **plan.options())
    for name in "malloc calloc realloc posix_memalign aligned_alloc memalign valloc".split():
        check_counts(profile, f"by_{name}", plan.size, made=2 * plan.rounds, live=plan.rounds)
    check_counts(profile, "freed_through_handle", plan.size, made=plan.rounds, live=0)
    assert profile.losses == {}


@pytest.mark.emulated
def test_symbols_and_references_can_be_changed_on_each_processor():
    profile = unharmed(program("handles.c"), "through_a_handle", "libc.so.6", 100, rate=1)
    assert profile.counts("by_malloc") == (2, 200, 1, 100)
    assert unharmed(program("weak_new.c")).stdout == "no new\n"


def test_a_library_that_binds_deeply_is_seen_to_free(rate):
    profile = unharmed(program("loader.c"), "free_behind_our_back", plugin(), "plugin_free",
                       rate=rate)
    assert profile.counts("freed_unseen") == (2, 2 * CERTAIN, 0, 0)
    assert profile.losses == {}


def test_libcs_handle_still_gives_libcs_malloc_under_another_allocator():
    profile = unharmed(program("handles.c"), "use_libc_beside_another_allocator",
                       behind=[system_library(JEMALLOC)])
    assert profile.stdout == "5000 1\n"


def test_every_mapping_of_libc_has_its_old_protection_afterwards():
    def protections(result):
        return [(line.split()[1], line.split()[2]) for line in result.stdout.splitlines()
                if line.endswith("/libc.so.6")]

    command = ["cat", "/proc/self/maps"]
    assert protections(run(*command)) == protections(run_plain(*command)) != []


@pytest.mark.parametrize("allocator", ["libc", "own"])
def test_strings_are_counted_whoever_has_the_strdup(allocator, plan):
    own = shared_library("own_strdup.c", "-Wl,--no-as-needed", "-lmimalloc")
    behind = [own, system_library("libmimalloc.so")] if allocator == "own" else []
    profile = unharmed(program("handles.c"), "copy_strings", plan.size, behind=behind,
                       **plan.options())
    for caller in ["copier", "partial_copier"]:
        (function,) = {row.frames[0].function for row in profile.rows
                       if row.frames[1].function == caller}
        assert re.fullmatch("_*strn?dup", function)
        check_counts(profile, function, plan.size, made=2 * plan.rounds, live=plan.rounds)


@pytest.mark.parametrize("flags", [[], ["-foptimize-sibling-calls", "-DON_MEMALIGN"]],
                         ids=["calls", "jumps"])
def test_an_allocator_that_calls_its_own_entry_points_counts_once(flags, plan):
    profile = unharmed(program("counts.c"), "entry_points", plan.size,
                       behind=[shared_library("layered.c", *flags)], **plan.options())
    check_entry_points(profile, plan)
    assert "layered.so" not in {row.frames[0].module for row in profile.rows}


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"], ["-Wl,-z,norelro"], ["-fuse-ld=lld"],
                                   ["-fPIC", "-no-pie"]], ids=str)
def test_a_weak_reference_to_operator_new_is_null_in_a_c_program(flags):
    assert unharmed(program("weak_new.c", *flags)).stdout == "no new\n"


def test_a_weak_reference_to_operator_new_stays_where_there_is_one():
    linked = program("weak_new.c", "-Wl,--no-as-needed", "-lstdc++")
    assert unharmed(linked).stdout == "new\n"


def test_a_librarys_weak_reference_to_operator_new_is_null_too():
    library = shared_library("weak_new.c", "-DWHEN=destructor")
    assert unharmed(program("dumps.c"), "hold", 1, behind=[library]).stdout == "no new\n"


def test_a_constructor_that_finds_our_operators_before_we_start_can_use_them():
    library = shared_library("weak_new.c", "-DWHEN=constructor")
    assert run(program("dumps.c"), "hold", 1, preload=[LIBRARY, library]).stdout == "new\n"


@pytest.mark.parametrize("allocator", [[], [JEMALLOC]], ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("flags", [os.RTLD_LAZY, os.RTLD_NOW | os.RTLD_GLOBAL,
                                   os.RTLD_NOW | os.RTLD_DEEPBIND])
def test_a_dlopen_of_the_library_changes_nothing_and_says_so(flags, allocator):
    result = run(program("handles.c"), "load_late", LIBRARY, flags,
                 preload=list(map(system_library, allocator)))
    assert result.stdout == "descriptor 3, default 1, active 0\n"
    (message,) = result.stderr.splitlines()
    assert "dlopen" in message and "LD_PRELOAD" in message
    assert os.listdir() == []


def test_a_program_that_leaves_some_entry_points_to_us_is_told_what_is_missing(rate):
    _, (message,) = compare(program("wrapped_malloc.c"), CERTAIN, rate=rate)
    assert "missing" in message and "wrapped_malloc defines its own malloc" in message
    profile = Profile("heap.pb.gz")
    assert (profile.warnings, profile.total("alloc_space")) == ([message], CERTAIN)


def test_a_programs_malloc_that_hands_its_calls_on_gets_no_warning(rate):
    assert unharmed(program("wrapped_malloc.c", "-DFORWARDS"), 1, rate=rate).warnings == []


def test_a_program_with_its_own_malloc_is_told_so_under_run():
    result = heapprof("run", "--", program("wrapped_malloc.c"), status=None)
    assert "wrapped_malloc defines its own malloc" in result.stderr


def test_an_allocator_that_is_linked_into_the_program_is_named():
    linked = program("counts.c", "-rdynamic", "-l:libjemalloc_pic.a", "-lm", "-lstdc++")
    _, (message,) = compare(linked, "known")
    assert "counts has jemalloc linked into it" in message and "shared library" in message


def test_a_sanitizer_that_is_linked_into_the_program_is_named():
    run_plain("clang", "-fsanitize=leak", "-o", "app", PROGRAMS / "lost_blocks.c")
    result = run(*without_randomisation(), "./app", env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert "without -fsanitize" in result.stderr


def test_leak_sanitizer_finds_the_block_that_was_sampled_last():
    result = run(*without_randomisation(), program("lost_blocks.c", "-fsanitize=leak"), rate=1,
                 status=23)
    assert "5000 byte(s) leaked in 5 allocation(s)" in result.stderr
