"""What `scan` and `memory` cost for a heap of small linked blocks. GIBIBYTES picks the sizes, as in
'1 10'."""

import os
import subprocess
from statistics import median

from measure import BUILD, ROUNDS, Workload, print_table, run, summary
from setups import GLIBC, HEAPPROF


def measure(verb: str, gibibytes: int, way: str) -> list[str]:
    """The pause is the longest gap that the process itself sees."""
    command = ["env", *HEAPPROF.variables, "HEAPPROF_AT_EXIT=0", str(BUILD / "bench" / "linked"),
               str(1024 * gibibytes), way]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        def longest_gap() -> float:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        scan = Workload(verb, (str(BUILD / "heapprof"), verb, str(process.pid)))
        usages, pauses = [], []
        for _ in range(ROUNDS):
            longest_gap()
            usages.append(run(scan, GLIBC))
            pauses.append(longest_gap())
    return [summary((1000 * pause / gibibytes for pause in pauses), ".0f"),
            summary(usage.cpu / gibibytes for usage in usages),
            f"{median(usage.peak_mebibytes for usage in usages) / 1024 / gibibytes:.2f}"]


if __name__ == "__main__":
    for verb in "scan", "memory":
        print_table(f"heapprof {verb}, for each GiB of heap", [
            ["Heap", "Cloning", "Pause in ms", "CPU seconds", "GiB of memory"],
            *([f"{size} GiB", label, *measure(verb, size, way)]
              for size in map(int, os.environ.get("GIBIBYTES", "1 10").split())
              for label, way in [("allowed", "cloning"), ("forbidden", "copying")])])
