"""Patterns that have made other profilers count wrongly."""

import pytest
from support.build import program, system_library
from support.expected import (CERTAIN, check_counts, check_entry_points, check_estimate,
                              check_traded_blocks)
from support.hazard import compare, unharmed
from support.process import DEFAULT_RATE, numbered_dumps, profile_of
from support.profile import Profile


def test_a_cycle_as_long_as_the_rate_hides_no_site(rate):
    profile = unharmed(program("sampling.c"), "cycle_of_one_period", rate=rate, seed=1)
    for site, eighths in {"first": 1, "second": 3, "third": 4}.items():
        check_estimate(profile, f"{site}_in_cycle", {DEFAULT_RATE // 8 * eighths: 20_000})


def test_threads_that_each_allocate_far_less_than_the_rate_are_counted(rate):
    profile = unharmed(program("sampling.c"), "short_threads", rate=rate, seed=1)
    check_estimate(profile, "in_short_thread", {4096: 80_000})


def test_tiny_and_huge_blocks_at_one_site_are_both_right(rate):
    profile = unharmed(program("sampling.c"), "sizes", *[0] * 8, 8_000_000, 8, rate=rate, seed=1)
    check_estimate(profile, "mixed", {16: 8_000_000, 8 << 20: 8})


def test_addresses_that_return_at_once_in_another_thread_are_kept_apart(rate):
    one_arena = {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"}
    profile = unharmed(program("counts.c"), "threads_trade_blocks", env=one_arena, rate=rate,
                       seed=1)
    assert profile.losses == {}
    check_counts(profile, "resized", 200, made=8 * 40_000, live=0)
    if rate == 1:
        check_traded_blocks(profile)


def test_the_edges_of_realloc_and_calloc_are_counted(plan):
    size, rounds = 100 if plan.rate == 1 else plan.size, plan.rounds
    profile = unharmed(program("counts.c"), "realloc_edges", size, **plan.options())
    check_counts(profile, "survivor", size, made=2 * rounds, live=rounds)
    check_counts(profile, "shrunk_to_nothing", size, made=rounds, live=0)
    check_counts(profile, "outgrown", size, made=rounds, live=0)
    check_counts(profile, "resized", 2 * size, made=rounds, live=rounds)
    assert profile.lacks("refused") and profile.losses == {}


def test_each_entry_point_counts_once(plan):
    profile = unharmed(program("counts.c"), "entry_points", plan.size, **plan.options())
    check_entry_points(profile, plan)


def test_a_program_with_its_own_malloc_is_told_why_the_profile_is_empty(rate):
    _, (message,) = compare(program("own_malloc.c"), "allocate", rate=rate)
    assert "defines its own malloc" in message
    assert Profile("heap.pb.gz").warnings == [message]


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                       "libmimalloc.so"])
def test_an_allocator_preloaded_before_us_is_named(allocator, rate):
    _, (message,) = compare(program("counts.c"), "known", ahead=[system_library(allocator)],
                            rate=rate)
    assert allocator in message and "first in LD_PRELOAD" in message


def test_a_full_ledger_loses_no_bytes_and_says_so(rate):
    unharmed(program("behaviour.c", "-lm"), "outgrow_the_ledger", CERTAIN, rate=rate,
             max_memory="128K")
    profiles = list(map(Profile, numbered_dumps()))
    assert [profile.total("alloc_space") // CERTAIN for profile in profiles] == [
        1, 2049, 4097, 6145, 8192, 8192]
    full, last = profiles[-2:]
    assert full.flat("alloc_space")["[overflow]"] > 4000 * CERTAIN
    assert full.total("inuse_objects") + full.losses["lost_blocks"] == 8192
    assert full.losses["lost_stacks"] > 0 and "HEAPPROF_MAX_MEMORY" in full.warnings[0]
    assert last.total("inuse_space") == 0


@pytest.mark.parametrize("alignment", [1 << 12, 1 << 21, 1 << 32])
def test_aligned_addresses_do_not_crowd_the_tables(alignment, rate):
    profile = unharmed(program("behaviour.c", "-lm"), "track_aligned_addresses", alignment,
                       rate=rate, max_memory="4M")
    assert profile.counts("aligned_blocks") == (20_000, 20_000 * CERTAIN, 10_000, 10_000 * CERTAIN)


def test_page_aligned_blocks_are_counted(rate):
    profile = unharmed(program("behaviour.c", "-lm"), "allocate_pages", rate=rate)
    check_estimate(profile, "page_blocks", {CERTAIN // 8: 10_000}, "inuse")
    assert profile.losses == {}


@pytest.mark.full
def test_more_than_four_billion_allocations_are_counted():
    profile = profile_of(program("counts.c"), "billions", seed=1)
    check_estimate(profile, "billions", {1: 4_600_000_000})
    assert profile.total("alloc_objects") > 2**32


def test_a_block_of_five_gibibytes_is_counted(rate):
    profile = unharmed(program("counts.c"), "five_gibibytes", rate=rate)
    assert profile.counts("kept") == (1, 5 << 30, 1, 5 << 30)
    assert profile.rows_of("kept")[0].labels["bytes"] == 8 << 30


def test_a_hundred_petabytes_are_counted(rate):
    profile = unharmed(program("counts.c"), "petabytes", rate=rate)
    assert profile.counts("pooled") == (100_000, 100_000 << 40, 0, 0)


def test_a_birth_after_years_is_dated(rate):
    years = 3 * 365 * 86_400_000
    profile = profile_of(program("clock.c", "-rdynamic"), "births", *[years + 5] * 10_000,
                         rate=rate, seed=1)
    assert {row.labels.get("born") for row in profile.rows} == {None, years}


def test_a_hundred_dumps_grow_nothing_and_are_not_in_the_profile(rate):
    unharmed(program("behaviour.c", "-lm"), "dump_a_hundred_times", rate=rate, at_exit=0)
    first, *_, last = map(Profile, numbered_dumps())
    assert first.flat("alloc_space") == {"numbered_site": 200 * CERTAIN}
    assert +last.flat("inuse_space") == first.flat("inuse_space")
    assert int(last.facts["profiler_bytes"]) <= int(first.facts["profiler_bytes"]) + 300_000
