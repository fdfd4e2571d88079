"""The walk of glibc's heap finds the blocks that the program itself has counted."""

from pathlib import Path

import pytest

from support.build import BUILD, ROOT, compile_to, program
from support.command import heapprof
from support.glibc import SUITES, glibc_root, program_on
from support.process import run_plain, started
from support.profile import Profile

SOURCE = "glibc_heaps.c"


@pytest.fixture(params=[pytest.param(None, id="installed"),
                        *(pytest.param(suite, marks=pytest.mark.full) for suite in SUITES)])
def suite(request):
    return request.param


def scan(path, scenario, tunables="", libc=None):
    """The facts of a scan, and the blocks and bytes that the program counted."""
    settings = ":".join(f"glibc.malloc.{setting}" for setting in tunables.split())
    with started(path, scenario, preload=(), env={"GLIBC_TUNABLES": settings}) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        pid, blocks, size = map(int, line.split())
        assert process.stdout.readline() == "ready\n"
        assert not libc or str(libc) in Path(f"/proc/{pid}/maps").read_text()
        heapprof("scan", pid, "-o", "scan.pb.gz", status=None)
    return Profile("scan.pb.gz").facts, blocks, size


def scan_on(suite, scenario, tunables=""):
    return scan(program_on(suite, SOURCE), scenario, tunables, suite and glibc_root(suite))


def check_exact(facts, blocks, size):
    assert facts["scan"] == "complete"
    assert (int(facts["heap_objects"]), int(facts["heap_bytes"])) == (blocks, size)
    assert int(facts["unreachable_objects"]) == 0


@pytest.mark.parametrize("shape", [
    "unused", "only_mapped", "plain", "threads", "large_arenas", "full_heaps", "mapped",
    "sbrk_blocked", "foreign_sbrk", "split_regions", "forked", "forked_and_stacks_reused",
    "two_libcs", "lookalikes"])
def test_every_block_is_found_and_nothing_else(suite, shape):
    check_exact(*scan_on(suite, shape))


@pytest.mark.parametrize("shape, tunables", [
    ("threads", "tcache_count=0"), ("threads", "tcache_count=1000"), ("threads", "tcache_max=0"),
    ("threads", "tcache_max=100"), ("threads", "tcache_max=1000000"), ("threads", "mxfast=0"),
    ("threads", "mxfast=160 tcache_count=1"), ("threads", "arena_max=1"),
    ("threads", "mmap_threshold=0"), ("threads", "mmap_threshold=0 top_pad=0 tcache_max=100000"),
    ("mapped", "mmap_max=0"), ("mapped", "perturb=85"), ("mapped", "hugetlb=1"),
    ("large_arenas", "hugetlb=2"), ("mapped", "hugetlb=2")])
def test_tunables_change_nothing(suite, shape, tunables):
    check_exact(*scan_on(suite, shape, tunables))


@pytest.mark.parametrize("shape", ["threads", "mapped", "forked"])
def test_a_static_program_is_walked(shape):
    wrapped = ",".join(f"--wrap={name}"
                       for name in ["malloc", "calloc", "realloc", "memalign", "free"])
    check_exact(*scan(program(SOURCE, "-static", "-DSTATIC", f"-Wl,{wrapped}"), shape))


@pytest.mark.parametrize("shape", [
    "twin_of_mapped", "twin_of_piece", "chunk_in_foreign_sbrk", "overflow_in_main_heap",
    "overflow_in_other_heap", "underflow_of_mapped"])
def test_what_is_damaged_or_in_doubt_is_left_out(suite, shape):
    facts, blocks, size = scan_on(suite, shape)
    assert facts["scan"] == "at_least"
    assert 0 < int(facts["heap_objects"]) < blocks and int(facts["heap_bytes"]) < size
    assert int(facts["unreachable_objects"]) == 0 or shape.startswith("overflow")


def test_a_broken_thread_cache_makes_all_unknown(suite):
    facts, _, _ = scan_on(suite, "write_to_cached")
    assert facts["scan"] == "unknown" and "heap_objects" not in facts


def test_a_broken_fast_bin_puts_no_freed_chunk_among_the_lost(suite):
    """Where there are no fast bins, the write breaks a thread cache."""
    facts, _, _ = scan_on(suite, "write_to_fast")
    assert facts["scan"] != "complete" and facts.get("unreachable_objects", "0") == "0"


def test_a_walk_at_any_instruction_of_malloc_is_right_or_asks_for_a_retry(suite):
    sources = [source.relative_to(ROOT) for pattern in [
        "analyzer/scan/glibc*.c", "analyzer/target/*.c", "analyzer/support/*.c",
        "preload/base/*.c", "preload/ledger/*.c", "preload/profile/*.c"]
        for source in ROOT.glob(pattern)]
    run_plain("ar", "rcs", "parts.a", *(BUILD / source.with_suffix(".o") for source in sources))
    stepper = compile_to("stepper", "walk_each_step.c", f"-I{ROOT}/analyzer", f"-I{ROOT}/preload",
                         "parts.a", "-lelf", "-lm")
    lines = run_plain(stepper, program_on(suite, SOURCE), "stepped",
                      env={"LD_BIND_NOW": "1"}).stdout.splitlines()
    steps = [tuple(map(int, line.split())) for line in lines]
    accepted = [(found - counted, is_whole) for counted, found, is_whole, retry in steps
                if not retry]
    assert len(steps) > 1000 and len(steps) / 3 < len(accepted) < len(steps)
    # A call has its own block in hand, and perhaps a chunk that it is moving or splitting off.
    assert set(accepted) <= {(0, True), (1, True), (2, True)}
