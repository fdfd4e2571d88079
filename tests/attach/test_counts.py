"""In a process that was attached to, each call counts once, and no free is missed."""

import pytest
from support.attaching import EARLIER, attached, go_on, profile_of_scenario, waiting
from support.build import program, shared_library, system_library
from support.expected import (CERTAIN, PLANS, check_counts, check_entry_points, check_every_form,
                              check_traded_blocks)
from support.hazard import plugin
from support.profile import Profile

ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc.so.4",
              "mimalloc": "libmimalloc.so"}
QUIET = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": str(2**63 - 1)}
# The plan `certain` takes the same code as `exact` does.
each_plan = pytest.mark.parametrize("plan", [PLANS["exact"], PLANS["sampled"]],
                                    ids=["exact", "sampled"])


def over(name):
    return [system_library(ALLOCATORS[name])] if ALLOCATORS[name] else []


@each_plan
@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_entry_point_and_each_form_of_new_counts_once(name, plan):
    without = ["pvalloc"] if name == "jemalloc" else []
    profile = profile_of_scenario(program("counts.c"), "entry_points", plan.size, *without,
                                  preload=over(name), **plan.options())
    check_entry_points(profile, plan, *without)
    assert [warning[:len(EARLIER)] for warning in profile.warnings] == [EARLIER]
    check_every_form(profile_of_scenario(program("operators.cc"), "every_form", plan.size,
                                         preload=over(name), **plan.options()), plan)


@each_plan
@pytest.mark.parametrize("flags", [[], ["-DON_MEMALIGN", "-foptimize-sibling-calls"]], ids=len)
def test_an_unknown_allocator_that_calls_itself_counts_once_and_is_warned_of(flags, plan):
    profile = profile_of_scenario(program("counts.c"), "entry_points", plan.size,
                                  preload=[shared_library("layered.c", *flags)], **plan.options())
    check_entry_points(profile, plan)
    assert "a malloc that heapprof does not know" in profile.warnings[0]


def test_functions_that_begin_oddly_are_hooked():
    profile = profile_of_scenario(program("counts.c"), "entry_points", 4096,
                                  preload=[shared_library("odd_prologues.c")])
    check_entry_points(profile, PLANS["exact"])


@pytest.mark.parametrize("name", ["glibc", "jemalloc"])
def test_threads_that_trade_blocks_are_exact(name):
    check_traded_blocks(profile_of_scenario(program("counts.c"), "threads_trade_blocks",
                                            preload=over(name)))


def test_a_realloc_that_fails_keeps_its_block():
    profile = profile_of_scenario(program("counts.c"), "realloc_edges", 1000)
    assert profile.counts("survivor") == (2, 2000, 1, 1000)
    assert profile.counts("shrunk_to_nothing") == profile.counts("outgrown") == (1, 1000, 0, 0)


@pytest.mark.parametrize("name", ["glibc", "jemalloc", "tcmalloc"])
def test_bad_alloc_is_thrown_and_sampling_goes_on(name, rate):
    profile = profile_of_scenario(program("operators.cc"), "failures", 1, rate=rate, env=QUIET,
                                  preload=over(name))
    assert profile.stdout.count("bad_alloc after 3 calls") == 3
    assert profile.counts("after_failures") == (1, CERTAIN, 1, CERTAIN)


@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,relro,-z,now"],
                                   ["-fno-pie", "-no-pie"]], ids=["lazy", "relro", "fixed"])
def test_no_free_is_missed_however_its_address_was_found(flags):
    plugins = [plugin("old_plugin"), plugin("new_plugin"), plugin("deeply_bound")]
    with waiting(program("attachable.c", *flags), "free_in_every_way", *plugins) as process:
        with attached(process.pid, "--rate", 1):
            go_on(process)
    profile = Profile("heap.pb.gz")
    assert profile.counts("freed") == (7, 7000, 0, 0) and profile.losses == {}
    assert profile.counts("new_plugin") == (1, 5000, 1, 5000)
    assert profile.stack("new_plugin")[:4] == (
        "new_plugin", "plugin_allocate", "free_in_every_way", "main")


@each_plan
def test_jemallocs_own_entry_points_count(plan):
    profile = profile_of_scenario(program("jemalloc.c"), "mix", plan.size, preload=over("jemalloc"),
                                  **plan.options())
    check_counts(profile, "by_mallocx", plan.size, made=5 * plan.rounds, live=plan.rounds)
    check_counts(profile, "by_malloc", plan.size, made=2 * plan.rounds, live=0)
    check_counts(profile, "by_rallocx", 2 * plan.size, made=plan.rounds, live=plan.rounds)
    assert profile.losses == {}


@pytest.mark.parametrize("name, functions", [
    ("tcmalloc", "tc_free tc_cfree tc_free_sized tc_delete tc_delete_sized tc_deletearray "
                 "tc_deletearray_sized tc_delete_nothrow tc_delete_aligned tc_realloc"),
    ("mimalloc", "mi_free mi_cfree vfree mi_free_size mi_free_size_aligned mi_realloc mi_reallocn "
                 "mi_reallocf mi_rezalloc mi_recalloc mi_realloc_aligned mi_rezalloc_aligned "
                 "mi_recalloc_aligned mi_realloc_aligned_at mi_new_realloc mi_reallocarray")],
    ids=["tcmalloc", "mimalloc"])
def test_no_free_by_an_allocators_own_names_is_missed(name, functions):
    count = len(functions.split())
    profile = profile_of_scenario(program("attachable.c"), "free_by_name", *functions.split(),
                                  preload=over(name))
    assert profile.counts("freed") == (count, 64 * count, 0, 0) and profile.losses == {}
