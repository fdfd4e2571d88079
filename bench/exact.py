"""Recording every allocation: rate 1 beside heaptrack."""

from functools import partial
from statistics import median

from measure import Workload, alternate, print_table, ratios, run, summary
from setups import EXACT, GLIBC, HEAPTRACK
from workloads import CLANG, LUA, PYTHON, SHORT_PYTHON, SQLITE, pairs

WORKLOADS = [PYTHON, SHORT_PYTHON, LUA, SQLITE, CLANG,
             pairs("pairs, 1 thread", "small", 5_000_000),
             pairs("pairs, 2 threads", "small", 5_000_000, 2),
             pairs("pairs, 64 threads", "small", 5_000_000, 64),
             pairs("cross-thread", "cross", 2_000_000)]


def row(workload: Workload) -> list[str]:
    plain, ours, theirs = alternate([GLIBC, EXACT, HEAPTRACK], partial(run, workload)).values()
    shares = [(one.wall - base.wall) / (other.wall - base.wall)
              for base, one, other in zip(plain, ours, theirs)]
    peaks = [median(usage.peak_mebibytes for usage in usages) for usages in (plain, ours, theirs)]
    return [workload.name, summary(ratios(ours, plain, "wall"), ".1f"),
            summary(ratios(theirs, plain, "wall"), ".1f"), summary(shares),
            f"{median(ratios(ours, theirs, 'wall')):.2f}",
            f"{median(ratios(ours, theirs, 'cpu')):.2f}",
            " / ".join(f"{peak:.0f}" for peak in peaks)]


def main() -> None:
    print_table("Exact mode, with the profile written. Peak memory is the largest process's.",
                [["", "heapprof, times slower", "heaptrack", "Added time, ours to theirs",
                  "Wall time", "CPU time", "Peak MiB: plain / ours / theirs"],
                 *map(row, WORKLOADS)])


if __name__ == "__main__":
    main()
