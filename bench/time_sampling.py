"""What `cpu` costs the program that it samples, and how soon it answers, beside perf."""

import subprocess
import time
from dataclasses import dataclass, replace
from functools import partial

from measure import BUILD, ROUNDS, Workload, alternate, print_table, scratch, summary
from workloads import CLANG, PYTHON, REDIS, SQLITE

CPU = (str(BUILD / "heapprof"), "cpu")
PERF = ("perf", "record", "-q", "-o", "perf.data", "-e", "cpu-clock", "-F", "99", "--call-graph")
# Without --no-inline, perf can take many times as long.
REPORT = ("perf", "report", "-i", "perf.data", "--stdio", "-g", "none", "--no-inline")
FAST_HZ = 4000
SAMPLERS = {"none": (), "cpu": (*CPU, "--"), "cpu --wall": (*CPU, "--wall", "--"),
            "perf": (*PERF, "dwarf", "--"), "fast": (*CPU, "--hz", str(FAST_HZ), "--")}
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


def run_named(workload: Workload, name: str) -> Run:
    return run(workload, SAMPLERS[name])


def cost_row(workload: Workload) -> list[str]:
    runs = alternate(list(SAMPLERS), partial(run_named, workload), 3 * ROUNDS)
    ratios = {name: [own.wall / base.wall for own, base in zip(runs[name], runs["none"])]
              for name in SAMPLERS}
    # At 99 Hz the noise is larger than the samples' cost, so that is worked out from a high rate.
    derived = (100 * (own.cpu / base.cpu - 1) * 99 / FAST_HZ
               for own, base in zip(runs["fast"], runs["none"]))
    return [workload.name, *(summary(ratios[name], ".3f") for name in list(SAMPLERS)[1:-1]),
            "" if workload in (SWITCHES, SCRIPT) else summary(derived)]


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
    print_table("Time of the program, beside an unsampled run", [
        ["", "cpu", "cpu --wall", "perf record", "Samples, % at 99 Hz"],
        *map(cost_row, [PYTHON, SQLITE, CLANG, REDIS, SWITCHES, SCRIPT])])
    print_table("Milliseconds from the program's end to a top list", [
        ["", "cpu", "perf", "perf, 64 KiB of stack"],
        *map(wait_row, [PYTHON, SQLITE, CLANG, repeated(CLANG)])])


if __name__ == "__main__":
    main()
