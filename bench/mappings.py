"""What recording costs a loop that maps and unmaps, or starts and joins threads."""

from functools import partial
from statistics import median

from measure import (BUILD, ROUNDS, Setup, Workload, alternate, instructions, print_table, run,
                     summary)
from setups import GLIBC, HEAPPROF, NOISE

# Name, pattern, repetitions, and frames beyond the seven that the program has anyway.
LOOPS = [("mmap and munmap", "untouched", 100_000, 0),
         ("with 30 more frames", "untouched", 100_000, 30),
         ("among 20,000 mappings", "crowded", 100_000, 0),
         ("with one page touched", "touched", 50_000, 0),
         ("pthread_create and pthread_join", "threads", 5000, 0)]


def loop(pattern: str, count: int, depth: int) -> Workload:
    return Workload(pattern, (str(BUILD / "bench" / "mapping"), pattern, str(count), str(depth)))


def nanoseconds(workload: Workload, setup: Setup) -> float:
    return float(run(workload, setup).stdout)


def added_instructions(pattern: str, depth: int) -> float:
    """The difference between two run lengths leaves out start-up."""
    short, long = (instructions(loop(pattern, count, depth), HEAPPROF)
                   - instructions(loop(pattern, count, depth), GLIBC) for count in (100, 2100))
    return (long - short) / 2000


def measure(pattern: str, count: int, depth: int) -> list[str]:
    times = alternate([GLIBC, NOISE, HEAPPROF], partial(nanoseconds, loop(pattern, count, depth)),
                      3 * ROUNDS)
    return [f"{median(times[GLIBC]):,.0f}",
            *(summary(time / base for time, base in zip(times[setup], times[GLIBC]))
              for setup in (HEAPPROF, NOISE)),
            f"{added_instructions(pattern, depth):+,.0f}"]


if __name__ == "__main__":
    print_table("Loops of mappings and threads", [
        ["", "Nanoseconds, unprofiled", "Times slower", "The noise", "Instructions added"],
        *([name, *measure(pattern, count, depth)] for name, pattern, count, depth in LOOPS)])
