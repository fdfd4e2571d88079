"""The allocator's gauges in `memory` and /metrics, against what the allocator itself says."""

import time
from pathlib import Path

import pytest
from support.build import LIBRARY, program, system_library
from support.command import answer
from support.expected import CERTAIN
from support.footprint import MIB, large
from support.glibc import OLDEST_SUITE, SUITES, program_on
from support.pausing import has_children, threads_of
from support.process import run_plain, wait_until
from support.running import children_of, running, status_of
from support.server import Server, serving

GAUGES = ["active", "allocated", "mapped", "metadata", "resident", "retained"]
LIBRARIES = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
             "mimalloc": "libmimalloc.so"}
both_sources = pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])


def host(allocator, *arguments, library=(LIBRARY,), flags=(), **options):
    behind = [system_library(LIBRARIES[allocator])] if allocator != "glibc" else []
    return large(*arguments or ["heap"], path=program("gauges.c", *flags),
                 preload=[*library, *behind], rate=0, **options)


def ask(process, question):
    print(question, file=process.stdin, flush=True)
    return int(process.stdout.readline())


def own_figures(process, allocator):
    if allocator == "jemalloc":
        ask(process, "refresh")
        return {name: ask(process, f"stats.{name}") for name in GAUGES}
    allocated, heap, physical = (ask(process, f"generic.{name}") for name in [
        "current_allocated_bytes", "heap_size", "total_physical_bytes"])
    cached = sum(ask(process, f"tcmalloc.{name}_cache_free_bytes")
                 for name in ["thread", "transfer", "central"])
    released = ask(process, "tcmalloc.pageheap_unmapped_bytes")
    return {"active": allocated + cached, "allocated": allocated, "mapped": physical,
            "metadata": physical + released - heap, "resident": physical, "retained": released}


def scraped(server, query=""):
    """The gauges, and their age in seconds or None."""
    found = {name.removeprefix("heapprof_allocator_").removesuffix("_bytes"): value
             for name, value in server.metrics(query).items() if "_allocator_" in name}
    return found, found.pop("age_seconds", None)


def accounted(pid):
    """The gauges, and their age in milliseconds or None."""
    found = answer("memory", pid)["allocator"]
    del found["name"]
    return found, found.pop("age_ms", None)


@both_sources
@pytest.mark.parametrize("library", [(LIBRARY,), ()], ids=["preloaded", "bare"])
def test_memory_has_the_allocator_s_own_figures_of_that_instant(allocator, library):
    with host(allocator, library=library) as process:
        ask(process, "sample")
        ask(process, "grow")
        if allocator == "tcmalloc":
            ask(process, "release")
        gauges, age = accounted(process.pid)
        assert (gauges, age) == (own_figures(process, allocator), 0)
        assert gauges["allocated"] > CERTAIN and min(gauges.values()) > 0
        assert len(threads_of(process.pid)) == 1 and not has_children(process.pid)


def test_memory_falls_back_on_the_last_reading_if_the_allocator_is_locked():
    with host("jemalloc", "locked") as process, serving(process.pid) as server:
        expected, age = scraped(server)
        gauges, later_age = accounted(process.pid)
        assert gauges == expected and list(gauges) == GAUGES and later_age >= 1000 * age > 0
        assert len(threads_of(process.pid)) == 2 and not has_children(process.pid)
    with host("jemalloc", "locked", library=()) as process:
        assert accounted(process.pid) == ({}, None)


@both_sources
@pytest.mark.parametrize("place", [{}, {"state_dir": "state"}], ids=["private", "filed"])
def test_metrics_are_absent_until_a_sample_and_then_the_allocator_s_own(allocator, place):
    with host(allocator, **place) as process, serving(process.pid) as server:
        assert scraped(server) == ({}, None)
        ask(process, "sample")
        # tcmalloc counts a block as free once it is in a cache, and the sample has been freed.
        expected = own_figures(process, allocator)
        expected["allocated"] += 8 * (allocator == "tcmalloc")
        assert scraped(server)[0] == expected
        linted = run_plain("promtool", "check", "metrics",
                           stdin=server.get("/metrics").body.decode())
        assert linted.stdout == linted.stderr == ""
        assert server.metrics()["heapprof_allocated_objects_total"] == 1


def test_run_serves_the_gauges_too():
    linked = program("gauges.c", "-Wl,--no-as-needed", "-ljemalloc")
    with running("--rate", "2G", "--http", "0", linked, "heap") as process:
        server = Server(process)
        assert process.stdout.readline() == "ready\n"
        wait_until(lambda: ask(process, "sample") or
                   scraped(server)[0] == own_figures(process, "jemalloc"))


def test_a_reading_ages_while_the_process_is_idle_and_a_steady_heap_is_read_once_a_second():
    with host("jemalloc") as process, serving(process.pid) as server:
        epoch, before = ask(process, "epoch"), time.time()
        ask(process, "sample")
        after = time.time()
        time.sleep(0.1)
        least = time.time() - after
        age = scraped(server)[1]
        assert least - 0.001 <= age <= time.time() - before
        wait_until(lambda: ask(process, "sample") or ask(process, "epoch") > epoch + 1)
        assert scraped(server)[1] <= time.time() - before - 1


@pytest.mark.parametrize("steps, readings", [
    ("sample wait sample", 1), ("sample wait grow", 2), ("sample grow", 1),
    ("sample grow wait sample", 2), ("sample wait grow wait sample", 2),
    ("slow sample slow " + "wait " * 30 + "grow", 1),
    ("slow sample slow minute sample", 2)], ids=range(7))
def test_a_great_change_is_read_early_and_a_slow_answer_late(steps, readings):
    # A wait is 100 ms. While the clock is slow, an answer takes 20 ms or more.
    with host("jemalloc", flags=["-DFAKE_CLOCK", "-rdynamic"]) as process:
        epoch = ask(process, "epoch")
        for step in steps.split():
            ask(process, step)
        assert ask(process, "epoch") == epoch + readings


def test_the_setting_keeps_the_library_from_asking():
    with host("jemalloc", gauges="off") as process, serving(process.pid) as server:
        epoch = ask(process, "epoch")
        ask(process, "sample")
        assert scraped(server) == ({}, None) and ask(process, "epoch") == epoch
        assert accounted(process.pid) == (own_figures(process, "jemalloc"), 0)


@pytest.mark.parametrize("has_sampled", [1, 0])
def test_a_sum_needs_every_process(has_sampled):
    with host("jemalloc", "family", has_sampled) as process, serving(process.pid) as server:
        (parent, _), (child, child_age) = (scraped(server, f"?pid={pid}")
                                           for pid in [process.pid, *children_of(process.pid)])
        total, age = scraped(server)
        assert list(parent) == GAUGES
        if has_sampled:
            assert child["allocated"] > 10 * parent["allocated"] and age >= child_age
            assert total == {name: parent[name] + child[name] for name in GAUGES}
        else:
            assert child == total == {} and age is None


def test_glibc_s_mapped_bytes_are_fresh_and_the_same_in_both_places():
    with host("glibc") as process, serving(process.pid) as server:
        for _ in range(2):
            expected = ask(process, "mallinfo")
            assert scraped(server) == ({"mapped": expected}, 0)
            assert accounted(process.pid)[0]["mapped"] == expected
            ask(process, "grow")


@pytest.mark.full
@pytest.mark.parametrize("suite", [suite for suite in SUITES if suite != OLDEST_SUITE])
def test_a_scrape_on_newer_versions_of_glibc(suite):
    with large("heap", path=program_on(suite, "gauges.c")) as process:
        with serving(process.pid) as server:
            assert scraped(server)[0] == {"mapped": ask(process, "mallinfo")}


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_scrape_never_wakes_the_process(allocator):
    def switches():
        status = status_of(process.pid)
        return status["voluntary_ctxt_switches"], status["nonvoluntary_ctxt_switches"]

    with host(allocator) as process, serving(process.pid) as server:
        ask(process, "sample")
        wait_until(lambda: Path(f"/proc/{process.pid}/wchan").read_text() != "0")
        before = switches()
        assert all("mapped" in scraped(server)[0] for _ in range(5))
        assert switches() == before
        accounted(process.pid)
        assert switches() != before


def test_mimalloc_has_only_the_gauges_that_its_mappings_show():
    def by_kernel(field):
        return 1024 * int(status_of(process.pid)[field].split()[0])

    # A library that samples nothing keeps its own memory out of the kernel's figures.
    with host("mimalloc") as process, serving(process.pid) as server:
        before, data = scraped(server)[0]["mapped"], by_kernel("VmData")
        ask(process, "grow")
        gauges, age = accounted(process.pid)
        assert list(gauges) == ["mapped", "resident"] and age == 0
        assert scraped(server) == ({"mapped": gauges["mapped"]}, 0)
        assert gauges["mapped"] - before >= CERTAIN
        assert gauges["mapped"] - before == pytest.approx(by_kernel("VmData") - data, abs=MIB)
        assert 0 < by_kernel("RssAnon") - gauges["resident"] < MIB
    with host("mimalloc", library=()) as process:
        assert accounted(process.pid) == ({}, None)
