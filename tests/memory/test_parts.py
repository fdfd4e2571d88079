"""Each planted cause lands in its own part of the account, with the code behind it."""

import os
import re
from pathlib import Path

import pytest
from support.build import LIBRARY, program, system_library
from support.command import answer, heapprof, refusal
from support.footprint import (MIB, about, account, account_of, apply_remedy, both_ways, large,
                               rollup, sites)
from support.glibc import SUITES, program_on
from support.hazard import require_root
from support.pprof import top
from support.process import DEFAULT_RATE, dump_by_signal
from support.running import after, children_of


@both_ways
@pytest.mark.parametrize("scenario, part, size, kind, site, place", [
    ("live_blocks", "heap_live", 40_000_000 + 20 * MIB, "heap", "read_request",
     "[blocks of up to 32 MiB]"),
    ("tiny_blocks", "heap_overhead", 8 * MIB, "heap", "load_cache", "[blocks of up to 32 B]"),
    ("mappings", "mapped", 80 * MIB, "mapping", "map_segment", "[anonymous mappings]"),
    ("deep_stacks", "stacks", 40 * MIB, "thread", "start_worker", "[running threads]"),
    ("shared", "shared", 40 * MIB, "mapping", "share_buffers", "[shared anonymous memory]")])
def test_a_cause_lands_in_its_part(preload, scenario, part, size, kind, site, place):
    result = account_of(scenario, preload=preload)
    assert result["parts"][part] == about(size)
    name, among = (site, "sites") if preload else (place, "places")
    assert sites(result, kind, among)[name] >= 20 * MIB
    assert (result["parts"]["profiler"] > 0, result["doubts"] == []) == (bool(preload),) * 2


def test_the_sites_of_the_live_heap_have_their_exact_totals_even_when_sampled(rate):
    found = sites(account_of("live_blocks", rate=rate), "heap")
    assert found["load_cache"] == about(40_000_000, 0.001)
    assert found["read_request"] == about(20 * MIB, 0.001)


def test_only_the_touched_pages_of_mappings_and_reservations_count():
    found = sites(account_of("mappings"), "mapping")
    assert (found["map_segment"], found["reserve_space"]) == (60 * MIB, 20 * MIB)


def test_a_large_global_is_named():
    result = account_of("globals", preload=())
    assert sites(result, "mapping", "places")["[the global `large_table`]"] == about(48 * MIB, 0.01)


@both_ways
def test_a_mapped_file_is_named_or_else_who_mapped_it(preload):
    path = Path("<b>\x1b[2J input").resolve()
    path.write_bytes(b"x" * 30 * MIB)
    with large("file", path, preload=preload) as process:
        result = account(process.pid)
        assert "\x1b" not in heapprof("memory", process.pid).stdout
        assert result["parts"]["files"] + result["parts"]["shared"] == about(
            rollup(process.pid) - rollup(process.pid, "Anonymous"), 0.01)
    (largest, *_) = result["sites" if preload else "places"]
    assert largest["resident_bytes"] == 30 * MIB
    assert largest["function"].endswith("map_input" if preload else "[2J input")


def test_a_file_in_tmpfs_is_not_said_to_be_droppable():
    require_root()
    os.mkdir("place")
    script = f"mount -t tmpfs none place; head -c {30 * MIB} /dev/zero >place/input"
    with large("--mount", *after(script), program("footprint.c"), "file", "place/input",
               path="unshare", preload=()) as process:
        assert account(process.pid)["parts"]["shared"] == 30 * MIB


def test_untouched_blocks_are_shown_beside_the_resident_set():
    with large("untouched") as process:
        result = account(process.pid)
        text = heapprof("memory", process.pid).stdout
    assert result["parts"]["heap_live"] == about(MIB)
    assert [(site["function"], site["untouched_bytes"]) for site in result["untouched"]] == [
        ("reserve_table", about(4095 * MIB, 0.02))]
    assert re.search(r"GiB more is allocated and not resident\n(.*\n){2}.*reserve_table", text)


def test_huge_pages_are_shown():
    with large("huge_pages") as process:
        result = account(process.pid)
        assert result["huge_page_bytes"] == rollup(process.pid, "AnonHugePages")
        assert result["swap_bytes"] == rollup(process.pid, "Swap")
    assert result["parts"]["mapped"] == about(42 * MIB)


def test_the_profiler_answers_for_what_it_adds():
    bare, exact = account_of("tiny_blocks", preload=()), account_of("tiny_blocks", rate=1)
    added = exact["resident_bytes"] - bare["resident_bytes"]
    assert added > 12 * MIB and exact["parts"]["profiler"] == about(added)
    assert exact["parts"]["mapped"] < bare["parts"]["mapped"] + MIB / 4


@pytest.mark.parametrize("rate", [1, 16 << 10, DEFAULT_RATE])
def test_the_few_blocks_that_pin_the_free_heap_are_named(rate):
    with large("fragments", 8000, rate=rate, seed=1) as process:
        result = account(process.pid)
        text = heapprof("memory", process.pid).stdout
        apply_remedy(process)
        left = account(process.pid)["allocator"]["resident"] - 2 * 8000 * 512
    assert result["parts"]["heap_free"] == about(8000 * 30000, 0.01)
    pins = sites(result, "pins")
    assert result["pinned_bytes"] == about(left, 0.01) and pins["keep_summary"] == about(left)
    assert pins.get("keep_index", 0) < 0.01 * left
    assert re.search(r"pinned +share +by blocks from\n.*keep_summary", text)
    assert ("samples)" in text) == (rate == DEFAULT_RATE)


def check_trim(**options):
    for seed in 1, 2:
        with large("random_holes", seed, **options) as process:
            result = account(process.pid)
            assert result["trimmable_bytes"] > 10 * MIB and result["arenas"] >= 2
            assert apply_remedy(process) == about(result["trimmable_bytes"], 0.01)


def test_the_foretold_trim_is_what_malloc_trim_returns():
    check_trim()


@pytest.mark.full
@pytest.mark.parametrize("suite", SUITES)
def test_the_trim_and_the_threshold_on_other_versions_of_glibc(suite):
    path = program_on(suite, "footprint.c")
    check_trim(path=path, preload=())
    result = account_of("raised_threshold", MIB // 2, path=path, preload=())
    assert "mmap_threshold" in [remedy["remedy"] for remedy in result["advice"]]


@pytest.mark.parametrize("library",
                         ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"])
def test_another_allocator_is_told_from_the_program_s_mappings(library):
    result = account_of("freed", preload=[LIBRARY, system_library(library)], rate=4096)
    assert result["allocator"]["name"] in library and result["trimmable_bytes"] is None
    assert result["parts"]["heap_live"] == about(8000 * 4096)
    assert sites(result, "heap")["load_cache"] == about(8000 * 4096)
    assert result["parts"]["mapped"] == about(24 * MIB)
    assert list(sites(result, "mapping")) == ["map_segment"]


@both_ways
def test_a_tree_counts_shared_pages_once(preload):
    with large("workers", preload=preload, rate=4096) as process:
        pids = [process.pid, *children_of(process.pid)]
        if not preload:
            assert "3 more processes of the tree" in account(process.pid)["doubts"][-1]
        result = answer("memory", process.pid, "-o", "tree.pb.gz", *[] if preload else ["--tree"])
        # The share of libc's pages depends on who else is running.
        assert result["resident_bytes"] == about(sum(rollup(pid, "Pss") for pid in pids), 0.005)
    assert (result["processes"], sum(result["parts"].values())) == (4, result["resident_bytes"])
    assert result["parts"]["shared"] == about(40 * MIB, 0.001)
    assert result["parts"]["heap_live"] == about(40_000_000 + 3 * 8_000_000, 0.01)
    assert result["parts"]["other"] < 0.001 * result["resident_bytes"]
    assert not preload or sites(result, "heap")["read_request"] == about(3 * 8_000_000, 0.1)
    assert answer("memory", "tree.pb.gz") == result


@pytest.mark.parametrize("verb", ["memory", "scan"])
def test_a_file_keeps_the_account_and_is_a_profile_too(verb):
    with large("fragments", 2000, rate=1) as process:
        direct = account(process.pid)
        heapprof(verb, process.pid, "-o", "saved.pb.gz")
    saved = answer("memory", "saved.pb.gz")
    assert all(saved[name] == direct[name] for name in ["trimmable_bytes", "sites"])
    live = {"keep_summary": 1_000_000, "keep_index": 1_000_000, "fragments": 2000}
    assert {name: size for name, size in top("saved.pb.gz").items() if size} == live
    assert {site["function"] for site in answer("leaks", "saved.pb.gz")["sites"]} == set(live)


def test_bad_operands_are_refused_with_the_cause():
    with large("live_blocks") as process:
        dump_by_signal(process.pid)
        assert "no account of the resident set" in refusal("memory", "heap.pb.gz")
        assert "need a process id" in refusal("memory", "heap.pb.gz", "--tree")
        assert "cannot write" in refusal("memory", process.pid, "-o", "missing/out.pb.gz")
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert f"process {process.pid}" in refusal("memory", process.pid)
    assert "no such process" in refusal("memory", 9999999).lower()
