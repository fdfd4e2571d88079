"""Hosts that hold a lock which a careless profiler would want."""

from pathlib import Path

import pytest
from support.build import LIBRARY, program
from support.expected import CERTAIN
from support.hazard import plugin, unharmed, with_early_library
from support.process import run_plain
from support.profile import Profile


def test_sampling_and_dumping_go_on_while_the_loader_lock_is_held(rate):
    unharmed(program("loader.c"), "callback_waits_for_allocating_thread", plugin(), rate=rate)
    profile = Profile("meanwhile.pb.gz")
    for site in ["in_callback", "beside_callback", "in_plugin"]:
        assert profile.flat("inuse_space")[site] == CERTAIN
    assert "dl_iterate_phdr" in profile.stack("in_callback")


def test_callbacks_allocate_while_other_threads_load_and_unload(rate):
    profile = unharmed(program("loader.c"), "iterate_and_load_at_once", plugin(), rate=rate)
    assert profile.counts("in_plugin") == (1000, 1000 * CERTAIN, 0, 0)


def test_a_throw_through_registered_frames_does_not_meet_us_in_libgcc(rate):
    profile = unharmed(program("exceptions.cc"), "throw_through_registered_code", rate=rate)
    assert profile.stdout == "destroyed by throw\ncaught\n"
    assert any(stack[1] == "[generated code]" and "main" in stack
               for stack in profile.stacks("thrower"))
    assert "_Unwind_" not in run_plain("nm", "-D", LIBRARY).stdout


@pytest.mark.parametrize("first", ["malloc", "dlsym", "localtime", "getattr", "setenv", "atexit",
                                   "atfork", "preinit"])
def test_blocks_from_before_our_constructor_can_be_freed_and_resized(first, rate):
    profile = unharmed(with_early_library(), "use_early_blocks", first, env={"FIRST": first},
                       rate=rate)
    assert profile.period == rate
    assert profile.counts("in_constructor") == (3, 3 * CERTAIN, 1, CERTAIN)
    assert profile.counts("resized") == (1, 2 * CERTAIN, 1, 2 * CERTAIN)
    if first == "preinit":
        assert profile.flat("inuse_objects")["before_libc"] == 1
    else:
        assert profile.lacks("before_libc")
    assert profile.lacks("[incomplete]")


def test_a_threads_first_allocation_may_be_inside_a_libc_lock(rate):
    profile = unharmed(program("signals.c"), "threads_start_inside_libc_locks", rate=rate)
    assert profile.flat("inuse_space")["held"] == 8 * CERTAIN


def test_every_child_of_a_busy_parent_samples_and_dumps(rate):
    unharmed(with_early_library(), "fork_often", env={"FIRST": "fork_handlers"}, rate=rate, keep=0)
    children = list(Path().glob("child.*.pb.gz"))
    assert len(children) == 1000
    for profile in map(Profile, children):
        assert +profile.flat("inuse_space") == {"only_in_children": CERTAIN}
        assert profile.flat("alloc_objects")["in_fork_handler"] == 1
        assert profile.stack("only_in_children")[-1] == "_start"
    assert Profile("heap.pb.gz").lacks("[incomplete]")


def test_a_child_made_without_fork_handlers_starts_empty(rate):
    profile = unharmed(with_early_library(), "bare_fork", rate=rate)
    assert Profile("child.pb.gz").flat("alloc_space") == {"only_in_children": CERTAIN}
    assert profile.flat("inuse_objects")["in_constructor"] == 3


def test_a_fork_that_waits_for_an_allocating_thread_does_not_slow_each_sample(rate):
    profile = unharmed(with_early_library(), "fork_waits_for_allocating_thread",
                       env={"FIRST": "fork_lock"}, rate=rate)
    assert profile.counts("numbered_site") == (4096, 4096 * CERTAIN, 0, 0)
