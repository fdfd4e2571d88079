"""A scan over jemalloc, tcmalloc and mimalloc, and over mallocs that it does not know."""

import contextlib
import os
import sys

import pytest
from support.build import LIBRARY, LIBRARY_BUILD, program, shared_library, system_library
from support.command import heapprof
from support.process import run_plain, started, wait_until
from support.profile import Profile

ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
              "mimalloc": "libmimalloc.so"}
each_allocator = pytest.mark.parametrize("name", ALLOCATORS)


def over(name, library=LIBRARY):
    return [library, system_library(ALLOCATORS[name])]


def scan(pid):
    heapprof("scan", pid)
    return Profile("scan.pb.gz")


@contextlib.contextmanager
def losing(*arguments, flags=(), rate=1, **options):
    """Gives the pid of a program that has lost blocks, and how many each function lost."""
    with started(program("other_heap.c", *flags), *arguments, rate=rate, **options) as process:
        lost = {}
        while (words := process.stdout.readline().split())[0] != "ready":
            lost[words[0]] = int(words[1])
        yield int(words[1]), lost


def unreachable(profile):
    return {function: count for function, count in profile.flat("unreachable_objects").items()
            if count > 0}


def check_complete(profile, lost):
    assert profile.facts["scan"] == "complete", profile.warnings
    found = unreachable(profile)
    assert found.keys() == lost.keys()
    assert sum(found.values()) >= 0.99 * sum(lost.values()), found
    # Now and then a number happens to point into one of the large blocks.
    assert all(0.9 * lost[each] <= found[each] <= lost[each] for each in lost), found
    assert int(profile.facts["unreachable_objects"]) == sum(found.values())


def check_lower_bound(profile, lost, reason):
    assert profile.facts["scan"] == "at_least"
    assert any(reason in warning for warning in profile.warnings), profile.warnings
    assert unreachable(profile).keys() <= lost.keys()


def check_unknown(profile, reason):
    assert profile.facts["scan"] == "unknown" and "unreachable_objects" not in profile.facts
    assert any(reason in warning for warning in profile.warnings), profile.warnings


@each_allocator
@pytest.mark.parametrize("way", ["preloaded", "linked"])
def test_at_rate_1_every_shape_is_found_and_no_held_block(name, way):
    library, allocator = over(name)
    options = ({"flags": ["-Wl,--no-as-needed", str(allocator)]} if way == "linked"
               else {"preload": [library, allocator]})
    with losing(**options) as (pid, lost):
        profile = scan(pid)
    assert profile.facts["allocator"] == name
    check_complete(profile, lost)


def test_tcmalloc_may_take_its_memory_by_mmap():
    with losing(preload=over("tcmalloc"), env={"TCMALLOC_SKIP_SBRK": "1"}) as (pid, lost):
        check_complete(scan(pid), lost)


@pytest.mark.parametrize("options", ["retain:false,dirty_decay_ms:0", "dss:primary"])
def test_jemalloc_may_return_its_memory_or_take_it_by_sbrk(options):
    with losing(preload=over("jemalloc"), env={"MALLOC_CONF": options}) as (pid, lost):
        check_complete(scan(pid), lost)


@each_allocator
def test_sampled_it_gives_a_lower_bound(name):
    with losing(preload=over(name), rate=256, seed=1) as (pid, lost):
        profile = scan(pid)
    check_lower_bound(profile, lost, "rate 1")
    assert unreachable(profile)["lose_singles"] > lost["lose_singles"] / 4


@each_allocator
@pytest.mark.parametrize("rate", [1, 64])
@pytest.mark.parametrize("scans", [2, pytest.param(50, marks=pytest.mark.full)])
def test_busy_threads_have_no_held_block_called_unreachable(name, rate, scans):
    with losing("busy", preload=over(name), rate=rate) as (pid, lost):
        for _ in range(scans):
            assert unreachable(scan(pid)).keys() <= lost.keys()


@pytest.mark.parametrize("mode, reason", [("pause", "rate 1"), ("fork", "before a fork"),
                                          ("resize", "inside realloc")])
def test_a_block_that_the_ledger_lacks_still_holds_others(mode, reason):
    with losing(mode, preload=over("jemalloc")) as (pid, lost):
        check_lower_bound(scan(pid), lost, reason)


def test_a_full_ledger_gives_a_lower_bound():
    with losing(preload=over("jemalloc"), max_memory="256K") as (pid, lost):
        check_lower_bound(scan(pid), lost, "HEAPPROF_MAX_MEMORY")


def test_a_block_with_a_guard_page_holds_others_from_both_ends():
    with losing("guard", preload=over("tcmalloc")) as (pid, lost):
        check_complete(scan(pid), lost)


def test_blocks_in_memory_that_the_program_gave_the_allocator_give_a_lower_bound():
    with losing("give", preload=over("mimalloc")) as (pid, lost):
        check_lower_bound(scan(pid), lost, "was not seen to map")


@pytest.mark.parametrize("name, function", [("jemalloc", "mallocx"), ("tcmalloc", "tc_malloc"),
                                            ("mimalloc", "mi_zalloc")])
def test_calls_that_bypass_the_library_make_the_answer_unknown(name, function):
    with losing("direct", function, preload=over(name)) as (pid, _):
        check_unknown(scan(pid), f"other_heap calls {name} directly")


def test_the_variant_for_jemalloc_sees_its_own_calls():
    preload = over("jemalloc", LIBRARY_BUILD / "libheapprof-jemalloc.so")
    with losing("direct", "mallocx", preload=preload) as (pid, lost):
        check_complete(scan(pid), lost)


@each_allocator
def test_without_the_library_or_ahead_of_it_the_answer_is_unknown(name):
    library, allocator = over(name)
    for preload, reason in [([allocator], "needs"), ([allocator, library], "comes before")]:
        with losing(preload=preload) as (pid, _):
            profile = scan(pid)
        check_unknown(profile, reason)
        assert profile.facts["allocator"] == name


@pytest.mark.parametrize("preload", [[], [LIBRARY]], ids=["plain", "profiled"])
@pytest.mark.parametrize("place", ["program", "library"])
@pytest.mark.parametrize("kind", ["OWN", "WRAPPER"])
def test_a_wrapper_of_glibc_is_told_from_an_allocator(kind, place, preload):
    if place == "library":
        command = ["cat"]
        preload = [*preload, shared_library("stranger_malloc.c", f"-D{kind}")]
    else:
        command = [program("stranger_malloc.c", f"-D{kind}", "-DPROGRAM")]
    with started(*command, preload=preload, rate=1) as process:
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        profile = scan(process.pid)
    if kind == "OWN":
        check_unknown(profile, "does not know")
    else:
        assert (profile.facts["scan"], profile.facts["allocator"]) == ("complete", "glibc")


PYTHON = """
import json, sqlite3, sys
table = {str(key): [bytes(key % 900), json.dumps([key] * 40)] for key in range(5000)}
base = sqlite3.connect(":memory:")
base.execute("create table t (key, value)")
base.executemany("insert into t values (?, ?)", [(key, row[0]) for key, row in table.items()])
print(flush=True)
sys.stdin.read()
"""


@each_allocator
def test_python_has_no_false_finding(name):
    with started(sys.executable, "-c", PYTHON, preload=over(name), rate=1) as process:
        process.stdout.readline()
        profile = scan(process.pid)
    assert profile.facts["scan"] == "complete", profile.warnings
    assert int(profile.facts["heap_objects"]) > 2000 and unreachable(profile) == {}


def test_redis_has_no_false_finding():
    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 rate=1) as redis:
        wait_until(lambda: os.path.exists("socket"))
        run_plain("redis-benchmark", "-s", "socket", "-n", 3000, "-r", 3000, "-P", 20, "-q",
                  "-t", "set,lpush,sadd,hset,zadd,lrange_100")
        profile = scan(redis.pid)
    assert (profile.facts["scan"], profile.facts["allocator"]) == ("complete", "jemalloc")
    assert int(profile.facts["heap_objects"]) > 10_000 and unreachable(profile) == {}
