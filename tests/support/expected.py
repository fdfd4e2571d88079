"""What the counting programs allocate, worked out from their source."""

import math
from typing import NamedTuple

from support.process import DEFAULT_RATE

ENTRY_POINTS = ["malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc",
                "memalign", "valloc", "pvalloc", "free_sized", "free_aligned_sized"]
FORMS = ["plain", "array", "sized", "array_sized", "nothrow", "array_nothrow", "aligned",
         "array_aligned", "aligned_sized", "array_aligned_sized", "aligned_nothrow",
         "array_aligned_nothrow"]
# The default rate samples a block of this size for certain, and weighs it as itself.
CERTAIN = 32 << 20


class Plan(NamedTuple):
    """How to run a scenario that counts: the sampling rate, the block size and the repetitions."""
    rate: int
    size: int
    rounds: int

    def options(self, **env):
        """The keyword arguments for `run` and the helpers that call it."""
        return {"rate": self.rate, "seed": 1, "env": {"ROUNDS": str(self.rounds), **env}}


PLANS = {
    "exact": Plan(rate=1, size=4096, rounds=1),
    "certain": Plan(rate=DEFAULT_RATE, size=CERTAIN, rounds=1),
    # About one block in eight is sampled and weighted, and the others take the fast path. The rate
    # is below the default only so that the blocks that stay live need little memory.
    "sampled": Plan(rate=32 << 10, size=4096, rounds=3000),
}


def check_known(profile):
    assert profile.counts("kept") == (1000, 100_000, 1000, 100_000)
    assert profile.counts("dropped") == (1000, 3_000_000, 0, 0)
    assert profile.counts("half_kept") == (1000, sum(range(1, 1001)), 500, sum(range(1, 1001, 2)))
    assert profile.counts("empty") == (1000, 0, 1000, 0)
    assert profile.losses == {}


def check_traded_blocks(profile):
    trades = 8 * 40_000
    assert profile.counts("traded") == (trades, trades * 48, 512, 512 * 48)
    assert profile.counts("resized") == (trades, trades * 200, 0, 0)
    assert profile.losses == {}


def check_two_made_one_freed(profile, sites, plan):
    for site in sites:
        check_counts(profile, site, plan.size, made=2 * plan.rounds, live=plan.rounds)
        assert profile.cum("alloc_objects")[site] == profile.flat("alloc_objects")[site]
    assert profile.losses == {}


def check_entry_points(profile, plan, without=None):
    check_two_made_one_freed(profile, [f"by_{name}" for name in ENTRY_POINTS if name != without],
                             plan)


def check_every_form(profile, plan):
    check_two_made_one_freed(profile, [f"form_{name}" for name in FORMS], plan)


def variances(blocks, rate):
    """Takes {size: count}. docs/sampling.md derives these variances of objects and of bytes."""
    objects = space = 0
    for size, count in blocks.items():
        p = 1 if rate == 1 else -math.expm1(-size / rate)
        fraction = 1 / p % 1
        objects += count * ((1 - p) / p + p * fraction * (1 - fraction))
        space += count * size * size * (1 - p) / p
    return objects, space


def check_estimate(profile, function, blocks, kind="alloc"):
    """The figures must be exact at rate 1, and otherwise within five standard deviations."""
    objects, space = (5 * math.sqrt(variance) for variance in variances(blocks, profile.period))
    truth = sum(blocks.values()), sum(size * count for size, count in blocks.items())
    assert abs(profile.flat(f"{kind}_objects")[function] - truth[0]) <= objects, (function, kind)
    assert abs(profile.flat(f"{kind}_space")[function] - truth[1]) <= space, (function, kind)


def check_counts(profile, function, size, made, live):
    """The function made so many blocks of this size, and so many of them are still live."""
    for kind, count in {"alloc": made, "inuse": live}.items():
        error = 5 * math.sqrt(variances({size: count}, profile.period)[0])
        assert error <= count / 2, "too few blocks to tell a count from its half or its double"
        check_estimate(profile, function, {size: count}, kind)
