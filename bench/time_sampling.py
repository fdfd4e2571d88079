"""What `cpu` costs the program that it samples, and how soon it answers, beside perf."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from measure import BUILD, ROUNDS, Workload, alternate, print_table, scratch, summary
from workloads import CLANG, PYTHON, REDIS, SQLITE

CPU = (str(BUILD / "heapprof"), "cpu")
PERF = ("perf", "record", "-q", "-o", "perf.data", "-e", "cpu-clock", "-F", "99", "--call-graph")
# Without --no-inline, perf can take many times as long.
REPORT = ("perf", "report", "-i", "perf.data", "--stdio", "-g", "none", "--no-inline")
SAMPLERS = {"the noise": (), "cpu": (*CPU, "--"), "cpu --wall": (*CPU, "--wall", "--"),
            "perf record": (*PERF, "dwarf", "--")}
SHARED_CPU = ("taskset", "-c", str(max(os.sched_getaffinity(0))))
SWITCHES = Workload("two threads that take turns", ("perf", "bench", "sched", "pipe", "-Tl50000"))
SCRIPT = Workload("1,000 short processes",
                  ("sh", "-c", "for i in $(seq 1000); do /bin/true; done"))


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    wait: float  # from the program's end until the top list is there


def run(workload: Workload, sampler: tuple[str, ...], report: tuple[str, ...] = ()) -> Run:
    """The timer is inside the sampler, so it measures the program alone."""
    command = [*sampler, str(BUILD / "bench" / "timed"), "usage", *workload.variables,
               *workload.command]
    with scratch() as directory:
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            if workload.client:
                workload.client(directory)
        if process.returncode != 0:
            raise SystemExit(f"{workload.name} failed with {sampler}")
        if report:
            subprocess.run(report, cwd=directory, check=True, capture_output=True)
        answered = time.monotonic()
        start, end, cpu, _ = map(float, (directory / "usage").read_text().split())
    return Run(end - start, cpu, answered - end)


def cost(workload: Workload, name: str) -> float:
    """A sampled and an unsampled copy take turns on one CPU, so the machine's noise hits both."""
    pinned = replace(workload, command=SHARED_CPU + workload.command)
    with ThreadPoolExecutor(2) as pool:
        sampled, plain = pool.map(partial(run, pinned), [SAMPLERS[name], ()])
    return 100 * (sampled.cpu / plain.cpu - 1)


def cost_row(workload: Workload) -> list[str]:
    costs = alternate(list(SAMPLERS), partial(cost, workload))
    return [workload.name, *(summary(costs[name], "+.1f") for name in SAMPLERS)]


def solo_row(workload: Workload) -> list[str]:
    """On a shared CPU, the cost of a switch may be charged to the other copy."""
    runs = alternate(["none", *SAMPLERS], lambda name: run(workload, SAMPLERS.get(name, ())),
                     3 * ROUNDS)
    return [workload.name, *(summary((100 * (own.wall / base.wall - 1)
                                      for own, base in zip(runs[name], runs["none"])), "+.0f")
                             for name in SAMPLERS)]


def repeated(workload: Workload) -> Workload:
    loop = ("sh", "-c", 'for i in $(seq 10); do "$@"; done', "sh")
    return replace(workload, name=f"{workload.name}, 10 times", command=loop + workload.command)


def wait_row(workload: Workload) -> list[str]:
    ways = [(SAMPLERS["cpu"], ()), (SAMPLERS["perf"], REPORT),
            ((*PERF, "dwarf,65528", "--"), REPORT)]
    runs = alternate(ways, lambda way: run(workload, *way))
    return [workload.name, *(summary((1e3 * each.wait for each in runs[way]), ".0f")
                             for way in ways)]


def main() -> None:
    print_table("Percent added to the program's CPU time", [
        ["", *SAMPLERS],
        *map(cost_row, [PYTHON, SQLITE, CLANG, REDIS])])
    print_table("Percent added to the wall time of a program that runs alone", [
        ["", *SAMPLERS], *map(solo_row, [REDIS, SWITCHES, SCRIPT])])
    print_table("Milliseconds from the program's end to a top list", [
        ["", "cpu", "perf", "perf, 64 KiB of stack"],
        *map(wait_row, [PYTHON, SQLITE, CLANG, repeated(CLANG)])])


if __name__ == "__main__":
    main()
