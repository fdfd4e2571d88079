"""What the counting programs allocate, worked out from their source."""

import math

ENTRY_POINTS = ["malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc",
                "memalign", "valloc", "pvalloc", "free_sized", "free_aligned_sized"]
FORMS = ["plain", "array", "sized", "array_sized", "nothrow", "array_nothrow", "aligned",
         "array_aligned", "aligned_sized", "array_aligned_sized", "aligned_nothrow",
         "array_aligned_nothrow"]
CERTAIN = 32 << 20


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


def check_two_made_one_freed(profile, sites, size):
    assert {site: profile.counts(site) for site in sites} == dict.fromkeys(
        sites, (2, 2 * size, 1, size))
    assert all(profile.cum("alloc_objects")[site] == 2 for site in sites)
    assert profile.losses == {}


def check_entry_points(profile, size, without=None):
    check_two_made_one_freed(profile, [f"by_{name}" for name in ENTRY_POINTS if name != without],
                             size)


def check_every_form(profile, size):
    check_two_made_one_freed(profile, [f"form_{name}" for name in FORMS], size)


def variances(blocks, rate):
    """Of the estimates of objects and of bytes, for {size: count}. See docs/sampling.md."""
    objects = space = 0
    for size, count in blocks.items():
        p = 1 if rate == 1 else -math.expm1(-size / rate)
        fraction = 1 / p % 1
        objects += count * ((1 - p) / p + p * fraction * (1 - fraction))
        space += count * size * size * (1 - p) / p
    return objects, space


def check_estimate(profile, function, blocks, kind="alloc"):
    """Exact at rate 1, and otherwise within five standard deviations."""
    objects, space = (5 * math.sqrt(variance) for variance in variances(blocks, profile.period))
    assert abs(profile.flat(f"{kind}_objects")[function] - sum(blocks.values())) <= objects
    assert abs(profile.flat(f"{kind}_space")[function]
               - sum(size * count for size, count in blocks.items())) <= space
