"""Exact mode recognises stacks and reuses clock readings, and must be none the less right."""

from collections import Counter

import pytest
from support.build import program, shared_library
from support.process import profile_of, run
from support.profile import Profile

FRAME_POINTERS = pytest.mark.parametrize("flag",
                                         ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])


@FRAME_POINTERS
@pytest.mark.parametrize("threads", [1, 4])
def test_stacks_that_differ_in_any_one_frame_stay_apart(flag, threads):
    profile = profile_of(program("lookalikes.c", flag), "every_path", threads, rate=1)
    rows = [row for row in profile.rows if row.frames[0].function.startswith("step_")]
    assert len(rows) == 3 ** 9
    for row in rows:
        path = int("".join(frame.function[-1] for frame in row.frames[:9]), 3)
        assert row.values["alloc_objects"] == 3 * threads
        assert row.values["alloc_space"] == 3 * threads * path


@FRAME_POINTERS
@pytest.mark.emulated
def test_return_addresses_left_over_on_the_stack_are_not_taken_for_frames(flag):
    profile = profile_of(program("lookalikes.c", flag), "ghost_frames", rate=1)
    assert profile.cum("alloc_space")["detour"] == 100 * 10
    assert profile.cum("alloc_space")["stretchy"] == 100 * 10 + 100 * 1000


@FRAME_POINTERS
@pytest.mark.parametrize("depth", [12, 1024])
def test_stacks_equal_libgccs_after_jumps_exceptions_fibers_signals_and_dlclose(flag, depth):
    plugins = [shared_library("wandering.cc", f"-DNAME={name}") for name in ("one", "two")]
    output = run(program("wandering.cc", flag), depth, *plugins, rate=1, depth=depth).stdout
    theirs = Counter(tuple(word for word in line.split()[:depth - 1] if word != "-")
                     for line in output.splitlines())
    ours = Counter()
    for row in Profile("heap.pb.gz").rows:
        leaf, *callers = row.frames
        if leaf.function == "allocate":
            ours[tuple(hex(frame.address) if frame.module == leaf.module else frame.function
                       for frame in callers if frame.module == leaf.module
                       or frame.function in ("one", "two", "plugin_call"))
                 ] += row.values["alloc_objects"]
    assert len(theirs) > 2000 and {"one", "two"} <= {word for stack in theirs for word in stack}
    assert len(ours - theirs) == len(theirs - ours) == 0


@pytest.mark.emulated
def test_a_forked_child_does_not_use_what_its_parent_remembered():
    profile_of(program("lookalikes.c"), "same_stack_in_child", rate=1)
    assert +Profile("child.pb.gz").flat("alloc_objects") == {"inner": 2, "step_0": 2}


def test_a_crowd_of_threads_is_counted_exactly_in_bounded_memory():
    made = int(run(program("lookalikes.c"), "crowd", rate=1).stdout)
    profile = Profile("heap.pb.gz")
    assert profile.counts("jostled") == (made, 16 * made, 0, 0)
    assert int(profile.facts["profiler_bytes"]) <= 80 << 20


def test_on_the_real_clock_a_block_that_lives_just_over_a_millisecond_is_not_short_lived():
    profile = profile_of(program("counts.c"), "real_lifetimes", rate=1)
    assert profile.flat("alloc_objects")["outlives"] == 200
    assert profile.flat("temp_objects")["outlives"] == 0
