"""How the costs grow with the heap, the process's age, and the blocks, stacks and threads."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from operator import truediv
from statistics import median

from measure import (BUILD, ROUNDS, Setup, Workload, alternate, print_table, run, run_in, scratch,
                     summary)
from setups import EXACT, GLIBC, HEAPPROF, LIBRARY, preload
from workloads import CLANG, scale

EXACT_WITHOUT_DUMP = Setup(EXACT.name, (*EXACT.variables, "HEAPPROF_AT_EXIT=0"))


@contextlib.contextmanager
def heap_of(mebibytes: int, setup: Setup) -> Iterator[Callable[[int], float]]:
    """Gives a function that has the process make so many pairs, and says how long each took."""
    with subprocess.Popen(["env", *setup.variables, *scale("heap", mebibytes).command], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def make_pairs(count: int) -> float:
            assert process.stdin and process.stdout
            print(count, file=process.stdin, flush=True)
            return float(process.stdout.readline())
        yield make_pairs


def heaps() -> None:
    kinds = [("100 MiB", 100, 0), ("1 GiB", 1024, 0), ("10 GiB", 10240, 0),
             ("100 MiB, after 10^9 operations", 100, 500_000_000)]
    with contextlib.ExitStack() as stack:
        loops = []
        for _, mebibytes, age in kinds:
            for setup in (GLIBC, HEAPPROF):
                loops.append(stack.enter_context(heap_of(mebibytes, setup)))
                loops[-1](1_000_000 + age)
        times = list(alternate(loops, partial(call_with, 1_000_000), 10 * ROUNDS).values())
    print_table("A pair, in a loop that frees 8,192 blocks in turn", [
        ["Live heap", "Nanoseconds", "Ratio to unprofiled", "Ratio to the first row"],
        *([name, f"{median(own):.1f}", summary(map(truediv, own, base)),
           summary(map(truediv, own, times[1]))]
          for (name, _, _), base, own in zip(kinds, times[::2], times[1::2]))])


def call_with(count: int, loop: Callable[[int], float]) -> float:
    return loop(count)


def blocks() -> None:
    rows = [["Live blocks", "Recorded", "Losses", "Resident bytes each", "Mapped bytes each"]]
    for count in [1_000_000, 3_000_000, 10_000_000]:
        base, own = ([int(word) for word in run(scale("blocks", count), setup).stdout.split()]
                     for setup in (GLIBC, EXACT_WITHOUT_DUMP))
        rows.append([f"{count:,}", f"{own[1]:,}", str(own[3]),
                     f"{1024 * (own[0] - base[0]) / count:.1f}", f"{own[2] / count:.1f}"])
    print_table("Exact mode", rows)


def dump_of_stacks(count: int) -> tuple[float, float]:
    usage = run(scale("stacks", count), EXACT_WITHOUT_DUMP)
    seconds, kibibytes_before = map(float, usage.stdout.split())
    return 1000 * seconds, usage.peak_mebibytes - kibibytes_before / 1024


def dump_of_clang(rate: str) -> tuple[float, int]:
    """Returns the milliseconds of the exit dump, and how many stacks the dump has."""
    setup = Setup("heapprof", (preload(BUILD / "bench" / "dump_timer.so", LIBRARY),
                               f"HEAPPROF_RATE={rate}", "HEAPPROF_AT_EXIT=0", "HEAPPROF_SEED=1"))
    folded = (str(BUILD / "heapprof"), "flame", "--folded", "--sample-index", "alloc_objects")
    with scratch() as directory:
        seconds = float(run_in(directory, CLANG, setup).stdout)
        stacks = run_in(directory, Workload("flame", folded), GLIBC).stdout.count("\n")
    return 1000 * seconds, stacks


def dumps() -> None:
    rows = [["Stacks", "Milliseconds", "MiB while it runs"]]
    for count, results in alternate([2000, 20_000, 100_000], dump_of_stacks).items():
        rows.append([f"{count:,}, 30 frames each", summary((time for time, _ in results), ".1f"),
                     f"{median(memory for _, memory in results):.1f}"])
    for times in alternate(["32K"], dump_of_clang).values():
        rows.append([f"{times[0][1]:,} of clang++",
                     summary((time for time, _ in times), ".1f"), ""])
    print_table("A dump", rows)


def threads() -> None:
    rows = [["Threads", "Added KiB"]]
    for count in [1, 100, 2000]:
        base, own = ([int(usage.stdout) for usage in usages] for usages in alternate(
            [GLIBC, HEAPPROF], partial(run, scale("threads", count))).values())
        rows.append([f"{count:,}", summary((one - other for one, other in zip(own, base)), ".0f")])
    print_table("Resident memory, with threads that have each been sampled", rows)


if __name__ == "__main__":
    heaps()
    blocks()
    dumps()
    threads()
