"""Measures the command's peak memory as it reads ever more dumps with the same stacks."""

from pathlib import Path

from measure import BUILD, Setup, Workload, print_table, run_in, scratch
from setups import GLIBC, LIBRARY, preload

COUNTS = [100, 1_000, 10_000]
KINDS = {"series": "dumps of one process", "processes": "dumps of different short processes"}
VERBS = [("leaks",), ("report",), ("churn",), ("top",), ("flame",), ("list", "descend"),
         ("check", "--max-inuse", "100G")]
EXACT = Setup("exact", (preload(LIBRARY), "HEAPPROF_RATE=1", "HEAPPROF_AT_EXIT=0"))


def peak(directory: Path, verb: tuple[str, ...], count: int) -> str:
    files = [f"{number:05}.pb.gz" for number in range(count)]
    workload = Workload(verb[0], (str(BUILD / "heapprof"), *verb, *files))
    return f"{run_in(directory, workload, GLIBC).peak_mebibytes:.0f}"


def main() -> None:
    for kind, words in KINDS.items():
        with scratch() as directory:
            command = (str(BUILD / "bench" / "dumping"), kind, str(max(COUNTS)))
            run_in(directory, Workload(kind, command), EXACT)
            print_table(f"Peak MiB when reading {words}", [
                ["", *(f"{count:,}" for count in COUNTS)],
                *([verb[0], *(peak(directory, verb, count) for count in COUNTS)]
                  for verb in VERBS)])


if __name__ == "__main__":
    main()
