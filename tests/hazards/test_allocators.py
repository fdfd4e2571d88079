"""Over jemalloc, tcmalloc and mimalloc, every call reaches that allocator and counts once."""

import pytest
from support.build import LIBRARY_BUILD, program, shared_library, system_library
from support.expected import (CERTAIN, FORMS, check_counts, check_entry_points, check_estimate,
                              check_every_form, check_known, check_traded_blocks)
from support.hazard import unharmed
from support.process import profile_of
from support.profile import Profile

ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
              "mimalloc": "libmimalloc.so"}
JEMALLOC_VARIANT = LIBRARY_BUILD / "libheapprof-jemalloc.so"
# tcmalloc would report each refused block, with addresses that change from run to run.
QUIET = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": str(2**63 - 1)}


@pytest.fixture(params=[(name, way) for name in ALLOCATORS for way in ["preloaded", "linked"]],
                ids="-".join)
def over(request):
    name, way = request.param
    library = system_library(ALLOCATORS[name])

    def profile(source, *arguments, env=(), **options):
        flags = ["-Wl,--no-as-needed", str(library)] if way == "linked" else []
        return unharmed(program(source, *flags), *arguments, env=dict(env, **QUIET),
                        behind=[] if flags else [library], **options)

    profile.name = name
    return profile


def test_known_allocations_are_exact(over):
    check_known(over("counts.c", "known", rate=1))


def test_threads_that_trade_blocks_are_exact(over):
    check_traded_blocks(over("counts.c", "threads_trade_blocks", rate=1))


def test_each_c_entry_point_counts_once(over, plan):
    without = ["pvalloc"] if over.name == "jemalloc" else []
    profile = over("counts.c", "entry_points", plan.size, *without, **plan.options())
    check_entry_points(profile, plan, *without)


def test_each_form_of_new_counts_once(over, plan):
    check_every_form(over("operators.cc", "every_form", plan.size, **plan.options()), plan)


def test_no_form_of_new_gets_two_chances_to_be_sampled(over):
    profile = over("operators.cc", "every_form_often", seed=1)
    for form in FORMS:
        check_estimate(profile, f"form_{form}", {64 << 10: 4000})
    assert profile.losses == {}


def test_new_handler_nothrow_and_bad_alloc_work_as_unprofiled(over, rate):
    throws = over.name != "mimalloc"
    profile = over("operators.cc", "failures", int(throws), rate=rate)
    assert "nothrow: null" in profile.stdout
    assert ("plain: bad_alloc after 3 calls" in profile.stdout) == throws
    assert profile.counts("after_failures") == (1, CERTAIN, 1, CERTAIN)


def test_new_handler_and_bad_alloc_work_over_glibc(rate):
    profile = unharmed(program("operators.cc"), "failures", 1, rate=rate)
    assert profile.stdout.count("bad_alloc after 3 calls") == 3


def test_a_c_host_that_loads_libstdcxx_privately_keeps_new_handler_and_bad_alloc(rate):
    host = [program("loader.c"), "call_cxx_plugin", shared_library("operators.cc")]
    profile = unharmed(*host, "exhaust_memory", 1, rate=rate)
    assert profile.stdout.count("bad_alloc after 3 calls") == 3
    assert profile.stdout.count("null after 3 calls") == 2


def test_each_form_of_new_counts_once_in_a_c_host_that_loads_libstdcxx_privately(plan):
    host = [program("loader.c"), "call_cxx_plugin", shared_library("operators.cc")]
    check_every_form(unharmed(*host, "use_every_form", plan.size, **plan.options()), plan)


def test_the_plain_library_does_not_fool_a_probe_for_jemalloc():
    assert unharmed(program("jemalloc.c"), "probe").stdout == "0\n"


def check_mix(profile, plan):
    check_counts(profile, "by_mallocx", plan.size, made=5 * plan.rounds, live=plan.rounds)
    check_counts(profile, "by_malloc", plan.size, made=2 * plan.rounds, live=0)
    check_counts(profile, "by_rallocx", 2 * plan.size, made=plan.rounds, live=plan.rounds)
    assert profile.losses == {}


def over_jemalloc(scenario, plan):
    return unharmed(program("jemalloc.c"), scenario, plan.size, library=JEMALLOC_VARIANT,
                    behind=[system_library(ALLOCATORS["jemalloc"])], **plan.options())


def test_the_variant_counts_jemallocs_own_entry_points(plan):
    check_mix(over_jemalloc("mix", plan), plan)


def test_the_variant_counts_a_resize_in_place_only_if_it_happens(plan):
    # jemalloc resizes in place only blocks of 16 KiB or more.
    size, rounds = max(plan.size, 16 << 10), plan.rounds
    profile = over_jemalloc("resize_in_place", plan._replace(size=size))
    refused = Profile("refused.pb.gz")
    check_counts(refused, "by_malloc", 2 * size, made=rounds, live=rounds)
    assert refused.lacks("by_xallocx")
    check_counts(profile, "by_malloc", 2 * size, made=rounds, live=0)
    check_counts(profile, "by_xallocx", size, made=rounds, live=rounds)


def test_the_variant_without_jemalloc_does_no_harm():
    # This happens to the children of a program that has jemalloc linked in.
    check_known(unharmed(program("counts.c"), "known", library=JEMALLOC_VARIANT, rate=1))


def test_a_program_that_the_variant_fools_still_gets_its_blocks(plan):
    check_mix(profile_of(program("jemalloc.c"), "mix", plan.size, preload=[JEMALLOC_VARIANT],
                         **plan.options()), plan)
