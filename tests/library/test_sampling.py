"""Estimates are unbiased, and spread as docs/sampling.md says."""

import math
import statistics

import pytest
from support.build import LIBRARY, program, shared_library
from support.expected import variances
from support.process import DEFAULT_RATE, profile_of, run

SIZES = [16, 200, 4096, 100_000, 524_288, 614_400, 2_097_152, 8_388_608]


@pytest.mark.long
@pytest.mark.parametrize("seeds", [36, pytest.param(100, marks=pytest.mark.full)])
def test_mean_error_is_under_one_percent_and_the_spread_is_as_derived(seeds):
    # Over 100 seeds each site gets 80,000 samples, which makes the standard error 0.35% at most.
    # With fewer seeds, the bounds are wider in proportion to that error.
    slack = math.sqrt(100 / seeds)
    sites = {f"size_{size}": {size: math.ceil(800 / -math.expm1(-size / DEFAULT_RATE))}
             for size in SIZES}
    sites["mixed"] = {16: 20_000_000, 8 << 20: 40}
    counts = [count for blocks in sites.values() for count in blocks.values()]
    preload = [LIBRARY, shared_library("one_block.c")]
    profiles = [profile_of(program("sampling.c"), "sizes", *counts, seed=seed, preload=preload)
                for seed in range(seeds)]

    for site, blocks in sites.items():
        truths = sum(blocks.values()), sum(size * count for size, count in blocks.items())
        for kind, truth, variance in zip(["alloc_objects", "alloc_space"], truths,
                                         variances(blocks, DEFAULT_RATE)):
            estimates = [profile.flat(kind)[site] for profile in profiles]
            error = statistics.mean(estimates) / truth - 1
            spread = statistics.stdev(estimates) / math.sqrt(variance)
            print(f"{site} {kind}: mean error {error:+.3%}, spread {spread:.2f} of the formula's")
            assert abs(error) < 0.01 * slack, (site, kind)
            # At 8 MiB one block in nine million is missed, which no run of this length sees.
            # Elsewhere, the spread of 100 values is itself uncertain by 7%.
            assert site == "size_8388608" or abs(spread - 1) < 0.25 * slack, (site, kind)


def test_a_seed_makes_sampling_repeatable_and_its_absence_does_not():
    def estimates(**settings):
        return profile_of(program("sampling.c"), "cycle_of_one_period", **settings).flat(
            "alloc_space")

    assert estimates(seed=5) == estimates(seed=5) != estimates(seed=6)
    assert estimates(seed=None) != estimates(seed=None)


def test_a_free_takes_back_exactly_the_weight_of_its_sample():
    profile = profile_of(program("sampling.c"), "cycle_of_one_period")
    assert profile.total("alloc_space") > 10**9
    assert profile.total("inuse_space") == profile.total("inuse_objects") == 0


def test_each_forked_child_draws_its_own_first_gap():
    output = run(program("sampling.c"), "short_children", seed=1, at_exit=0).stdout
    sampled = [int(line) > 0 for line in output.split()]
    p = -math.expm1(-0.5)
    assert abs(sum(sampled) - 400 * p) < 5 * math.sqrt(400 * p * (1 - p))
