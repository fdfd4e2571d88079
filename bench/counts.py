"""Instructions that each sampler adds, counted by cachegrind."""

import os
from concurrent.futures import ThreadPoolExecutor

from measure import Setup, Workload, instructions, print_table
from setups import EXACT, JEMALLOC, NOISE, SAMPLERS, WITH_STATE, with_bases
from workloads import REAL_PROGRAMS, REDIS, pairs

SETUPS = [setup for setup in SAMPLERS if setup != NOISE]
# Name, pattern, pairs and threads. Cross-thread frees are only timed: they spin while they wait.
LOOPS = [("1 thread", "small", 5_000_000, 1), ("2 threads", "small", 2_000_000, 2),
         ("64 threads", "small", 2_000_000, 64), ("large blocks", "large", 2000, 1)]


def count(workload: Workload, setups: list[Setup]) -> dict[Setup, int]:
    everything = with_bases(setups)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = pool.map(lambda each: instructions(workload, each), everything)
        return dict(zip(everything, counts))


def added_to_a_pair(pattern: str, number: int, threads: int, setups: list[Setup]) -> list[str]:
    """The difference between two run lengths leaves out start-up."""
    short, long = (count(pairs("pairs", pattern, length, threads), setups)
                   for length in (number // 10, number // 10 + number))
    each = {setup: (long[setup] - short[setup]) / number for setup in long}
    return [f"{each[setup] - each[setup.base or setup]:+,.1f}" for setup in setups]


def added_to_a_program(workload: Workload) -> list[str]:
    setups = [setup for setup in SETUPS if workload != REDIS or setup.base == JEMALLOC]
    counts = count(workload, setups)
    return [f"{counts[setup] / counts[setup.base or setup] - 1:+.2%}" if setup in setups else ""
            for setup in SETUPS]


def main() -> None:
    setups = [*SETUPS, WITH_STATE, EXACT]
    columns = [[name, *added_to_a_pair(pattern, number, threads, setups)]
               for name, pattern, number, threads in LOOPS]
    print_table("Instructions added to a malloc/free pair",
                list(zip(["", *(setup.name for setup in setups)], *columns)))
    columns = [[workload.name, *added_to_a_program(workload)] for workload in REAL_PROGRAMS]
    print_table("Instructions added to a program",
                list(zip(["", *(setup.name for setup in SETUPS)], *columns)))


if __name__ == "__main__":
    main()
