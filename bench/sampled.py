"""Wall time, CPU time and peak memory under each sampler."""

from functools import partial
from statistics import median

from measure import ROUNDS, Setup, Usage, Workload, alternate, print_table, ratios, run, summary
from setups import JEMALLOC, SAMPLERS, with_bases
from workloads import REAL_PROGRAMS, REDIS, pairs

LOOPS = [pairs("1 thread", "small", 5_000_000), pairs("2 threads", "small", 10_000_000, 2),
         pairs("64 threads", "small", 10_000_000, 64), pairs("cross-thread", "cross", 1_000_000),
         pairs("large blocks", "large", 50_000)]


def measure(workload: Workload) -> dict[Setup, list[Usage]]:
    """Many short runs tell more than a few long ones, since the noise comes in spells."""
    setups = [setup for setup in SAMPLERS if workload != REDIS or setup.base == JEMALLOC]
    return alternate(with_bases(setups), partial(run, workload),
                     5 * ROUNDS if workload in LOOPS[:-1] else ROUNDS)


def cell(results: dict[Setup, list[Usage]], setup: Setup, what: str) -> str:
    if setup not in results:
        return ""
    own, base = results[setup], results[setup.base or setup]
    if what == "peak_mebibytes":
        peaks = [median(usage.peak_mebibytes for usage in usages) for usages in (own, base)]
        return f"{peaks[0] - peaks[1]:+.1f}" if setup.base else f"{peaks[0]:.1f} MiB"
    if setup.base:
        return summary(ratios(own, base, what))
    return f"{median(getattr(usage, what) for usage in own):.3f} s"


def main() -> None:
    for workloads in [LOOPS, REAL_PROGRAMS]:
        results = [measure(workload) for workload in workloads]
        for title, what in [("Wall time, as a ratio to the allocator unprofiled", "wall"),
                            ("CPU time, likewise", "cpu"),
                            ("Peak memory added, in MiB", "peak_mebibytes")]:
            print_table(title, [["", *(workload.name for workload in workloads)],
                                *([setup.name, *(cell(each, setup, what) for each in results)]
                                  for setup in with_bases(SAMPLERS))])


if __name__ == "__main__":
    main()
