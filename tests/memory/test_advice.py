"""Each remedy that `memory` gives is tried, and returns what was foretold."""

import pytest
from support.build import LIBRARY, system_library
from support.footprint import (MIB, about, account, account_of, apply_remedy, both_ways, large,
                               remedies, rollup)
from support.process import wait_until


def size_with(*arguments, **variables):
    with large(*arguments, env=variables) as process:
        return rollup(process.pid, "Anonymous")


def test_a_process_whose_memory_is_in_use_gets_no_advice():
    assert account_of("live_blocks")["advice"] == account_of("deep_stacks")["advice"] == []


def test_trimming_and_keeping_the_pinning_blocks_together():
    left = {}
    for way in ["apart"], []:
        with large("fragments", 3000, *way) as process:
            foretold = remedies(account(process.pid))
            assert apply_remedy(process) == about(foretold["malloc_trim"], 0.01)
            left[bool(way)] = rollup(process.pid, "Anonymous")
        assert ("separate" in foretold) != bool(way)
    assert left[False] - left[True] == about(foretold["separate"])


def test_one_arena_for_threads_that_take_turns():
    result = account_of("turns")
    assert result["arenas"] == 6
    saved = size_with("turns") - size_with("turns", MALLOC_ARENA_MAX="1")
    assert saved == about(remedies(result)["arena_max"])
    assert "arena_max" not in remedies(account_of("turns", env={"MALLOC_ARENA_MAX": "1"}))


def test_a_fixed_mmap_threshold_helps_with_large_blocks_only():
    fixed = {"MALLOC_MMAP_THRESHOLD_": "131072"}
    for size, helps in (MIB // 2, True), (MIB // 64, False):
        words = "raised_threshold", size
        foretold = remedies(account_of(*words, seed=1)).get("mmap_threshold", 0)
        saved = size_with(*words) - size_with(*words, **fixed)
        assert (foretold > 0) == helps and saved == pytest.approx(foretold, abs=2 * MIB)
    assert "mmap_threshold" not in remedies(account_of("raised_threshold", MIB // 64, env=fixed))


@both_ways
def test_joining_the_threads_that_have_ended(preload):
    with large("unjoined", preload=preload) as process:
        result = account(process.pid)
        assert (result["threads"], result["ended_threads"]) == (1, 1000)
        assert apply_remedy(process) == about(remedies(result)["join"])
        assert account(process.pid)["advice"] == []


@pytest.mark.parametrize("library, remedy, function", [
    ("libtcmalloc_minimal.so.4", "release_free_memory", "MallocExtension_ReleaseFreeMemory"),
    ("libmimalloc.so", "mi_collect", "mi_collect")])
def test_asking_another_allocator_to_return_memory(library, remedy, function):
    with large("freed", function, preload=[LIBRARY, system_library(library)], rate=4096) as process:
        foretold = remedies(account(process.pid))[remedy]
        assert 0.7 * foretold < apply_remedy(process) < 1.05 * foretold


def test_jemalloc_s_background_thread():
    preload = [LIBRARY, system_library("libjemalloc.so.2")]
    # The usual ten seconds of decay would make the test slow.
    decay = "dirty_decay_ms:1000"
    with (large("freed", preload=preload, rate=4096, env={"MALLOC_CONF": decay}) as idle,
          large("freed", preload=preload, rate=4096,
                env={"MALLOC_CONF": f"{decay},background_thread:true"}) as helped):
        foretold = remedies(account(idle.pid))["background_thread"]
        wait_until(lambda: rollup(idle.pid) - rollup(helped.pid) > 0.8 * foretold, time_limit=30)
        assert rollup(idle.pid) - rollup(helped.pid) < 1.05 * foretold
