"""The program's mappings and threads are recorded with their stacks, for as long as they last."""

import signal
from pathlib import Path

import pytest
from support.build import program
from support.command import heapprof
from support.expected import CERTAIN
from support.hazard import unharmed
from support.history import curves
from support.process import numbered_dumps, profile_of, run
from support.profile import Profile
from support.space import UNIT, mapped

MIB = 1 << 20
STACK = 256 << 10


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_calls_leave_what_a_model_of_the_pages_has(seed):
    lines = run(program("mapping_model.c"), "random_calls", seed).stdout.splitlines()
    assert len(lines) == 8
    for number, line in enumerate(lines):
        truth = zip(["first", "second", "remapped"], map(int, line.split()))
        assert mapped(Profile(str(number))) == {name: size for name, size in truth if size}
    assert mapped(Profile("heap.pb.gz")) == {}


@pytest.mark.emulated
def test_a_mapping_has_its_stack_and_counts_in_none_of_the_heap_s_figures(rate):
    profile = profile_of(program("mappings.c"), "beside_the_heap", rate=rate)
    assert mapped(profile) == {"kept": 100 * MIB}
    assert profile.stack("kept")[:3] == ("kept", "beside_the_heap", "main")
    assert [profile.total(kind) for kind in ["alloc_space", "inuse_space", "peak_space"]] == [
        2 * CERTAIN, CERTAIN, CERTAIN]


def test_of_a_reservation_only_what_has_been_made_usable_counts():
    profile = profile_of(program("mappings.c"), "reservations")
    assert mapped(profile) == {"reserved": 2 * MIB, "kept": 255 * MIB}
    assert profile.stack("sparse")[1] == "reservations"


def test_a_pause_records_nothing_new_and_still_follows_the_old():
    profile = profile_of(program("mappings.c"), "paused")
    assert mapped(profile) == {"kept": (5 + 16) * UNIT} and profile.lacks("in_pause")


def histories(profile):
    return {row.frames[0].function: list(curve.values()) for row, curve in curves(profile)}


def check_rises_steadily(history):
    assert history == sorted(history) and len(set(history)) > 10 and history[-1] >= 30 * UNIT


def test_the_history_follows_mappings_that_come_and_go_in_parts():
    profile = profile_of(program("mappings.c"), "over_time")
    assert mapped(profile) == {"kept": 40 * UNIT, "passing": UNIT}
    rising, falling = map(histories(profile).get, ["kept", "passing"])
    check_rises_steadily(rising)
    # One gains a unit just before the other loses it.
    assert {(one + other) // UNIT for one, other in zip(rising, falling) if one} <= {41, 42}


def test_a_state_file_has_the_mappings_and_their_history_after_a_kill():
    run(program("mappings.c"), "leak_and_die", state_dir="state", status=-signal.SIGKILL)
    heapprof("dump", "state")
    profile = Profile("heap.pb.gz")
    assert mapped(profile) == {"kept": 40 * UNIT}
    check_rises_steadily(histories(profile)["kept"])


def test_mappings_alone_bring_dumps_by_interval():
    result = run(program("mappings.c"), "over_time", interval="50ms", at_exit=0)
    assert "kept" in mapped(Profile(numbered_dumps(result.pid)[-1]))


@pytest.mark.parametrize("units, dumps", [(15, 1), (16, 2)])
def test_a_child_that_maps_little_leaves_no_file(units, dumps):
    run(program("mappings.c"), "child_maps", units, state_dir="state")
    assert len(numbered_dumps()) == dumps and not list(Path("state").iterdir())


@pytest.mark.emulated
def test_a_thread_is_released_by_every_kind_of_join_and_by_ending_detached():
    run(program("thread_ends.c"), "every_release")
    ways = [*Path().glob("by_*"), *Path().glob("*detached*")]
    assert len(ways) == 12
    for way in ways:
        profile = Profile(way)
        assert mapped(profile) == {}, way
        assert way.name.partition(".")[0] in profile.cum("mapped_space")


def test_a_thread_that_runs_or_can_be_joined_holds_its_stack():
    profile = unharmed(program("thread_ends.c"), "still_held")
    assert mapped(profile) == {"never_joined": 3 * STACK, "by_iso": STACK, "running": STACK,
                               "running_detached": STACK, "join_cancelled": STACK,
                               "with_large_stack": 5 * MIB}
    assert profile.stack("running")[:3] == ("running", "still_held", "main")
