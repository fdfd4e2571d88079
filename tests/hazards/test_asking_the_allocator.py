"""The library asks jemalloc for its gauges only where that can neither hang nor overrun a stack."""

import pytest
from support.build import LIBRARY, program, system_library
from support.hazard import unharmed
from support.process import run
from support.profile import Profile

JEMALLOC = system_library("libjemalloc.so.2")


@pytest.mark.parametrize("words", [
    "in_handler", "in_allocator", "in_fork prepare", "in_fork parent", "in_fork child",
    "after_bare_fork", "stop_the_world"])
def test_a_sample_while_the_allocator_is_locked_does_not_hang(words):
    profile = unharmed(program("gauges.c"), *words.split(), behind=[JEMALLOC], rate=0,
                       time_limit=20)
    assert profile.flat("alloc_objects")["sampled"] >= 1


@pytest.mark.parametrize("kind, size, outcome", [
    ("guarded", 16 << 10, "not asked"), ("guarded", 256 << 10, "asked"),
    ("supplied", 20 << 10, "not asked"), ("supplied", 256 << 10, "asked"),
    ("fiber", 8 << 10, "not asked")])
def test_only_a_stack_with_room_is_used(kind, size, outcome):
    # jemalloc needs a word of stack for each arena.
    result = run(program("gauges.c"), "on_stack", kind, size, preload=[LIBRARY, JEMALLOC], rate=0,
                 env={"MALLOC_CONF": "narenas:4000"})
    assert result.stdout == f"{outcome}\n"
    assert Profile("heap.pb.gz").flat("alloc_objects")["sampled"] == 1
