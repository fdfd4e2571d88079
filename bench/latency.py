"""The fixed costs: starting a process, and getting from its end to a list of functions."""

import dataclasses
import time
from functools import partial
from statistics import median

from measure import (BUILD, ROUNDS, Setup, Workload, alternate, print_table, run, run_in, scratch,
                     summary)
from setups import (EXACT, FLOOR, FLOOR_WITH_LIBRARIES, GLIBC, GPERFTOOLS, HEAPPROF, HEAPTRACK,
                    JEMALLOC_PROF, LIBRARY, NOISE, preload)
from workloads import PYTHON

DUMPING = Setup("heapprof top", (preload(LIBRARY),))
TOP = (str(BUILD / "heapprof"), "top", "--sample-index", "alloc_space")
READERS = {
    DUMPING: TOP,
    dataclasses.replace(EXACT, name="heapprof top, rate 1"): TOP,
    Setup("jeprof", (JEMALLOC_PROF.variables[0], JEMALLOC_PROF.variables[1] + ",prof_final:true")):
        ("sh", "-c", "jeprof --text --alloc_space /usr/bin/python3 jeprof.*.heap"),
    dataclasses.replace(HEAPTRACK, name="heaptrack_print"):
        ("sh", "-c", "heaptrack_print heaptrack.*")}


def start_up() -> None:
    """A peer's figure includes loading its allocator, without which it cannot be had."""
    setups = [GLIBC, NOISE, FLOOR, FLOOR_WITH_LIBRARIES, HEAPPROF, JEMALLOC_PROF, GPERFTOOLS]
    results = alternate(setups, partial(run, Workload("true", ("/bin/true",))), 50 * ROUNDS)
    base = median(usage.wall for usage in results.pop(GLIBC))
    print_table(f"Milliseconds added to /bin/true, which takes {1000 * base:.2f}, with no dump",
                [["", "Added"], *([setup.name, summary(1000 * (usage.wall - base) for usage in own)]
                                  for setup, own in results.items())])


def time_to_answer(setup: Setup) -> tuple[float, float]:
    """Times from the script's last line to the end of the process, plus the reader's run."""
    *command, script = PYTHON.command
    code = (f"import os, runpy, time; runpy.run_path({script!r}); "
            "open('end', 'w').write(str(time.monotonic()))")
    with scratch() as directory:
        run_in(directory, Workload(PYTHON.name, (*command, "-c", code), PYTHON.variables), setup)
        ending = time.monotonic() - float((directory / "end").read_text())
        if setup == GLIBC:
            return ending, 0
        reading = run_in(directory, Workload("reading", READERS[setup]), GLIBC)
    if "Py" not in reading.stdout:
        raise SystemExit(f"{setup.name} named none of Python's functions")
    return ending, reading.wall


def answers() -> None:
    results = alternate([GLIBC, *READERS], time_to_answer)
    usual = median(ending for ending, _ in results.pop(GLIBC))
    print_table("Milliseconds from the end of python3 to a list of named functions",
                [["", "Added to the exit", "Reading", "In all"],
                 *([setup.name, f"{1000 * (median(ending for ending, _ in own) - usual):.0f}",
                    f"{1000 * median(reading for _, reading in own):.0f}",
                    summary((1000 * (sum(both) - usual) for both in own), ".0f")]
                   for setup, own in results.items())])


if __name__ == "__main__":
    start_up()
    answers()
