"""The memory of `heapprof run`, as the number of processes and of dumps grows."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import BUILD, print_table, scratch

COUNTS = [100, 1000, 10_000]
CHILD = "perl -e 'my %seen = map { $_ => [1] } 1 .. 100'"


def own_peak(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def held_ledgers(pid: int) -> int:
    """These are not mapped, so they are not in the resident size."""
    return sum(path.stat().st_blocks * 512 for path in Path(f"/proc/{pid}/fd").iterdir()
               if "memfd:" in os.readlink(path))


def peaks(options: Sequence[str], script: str,
          is_enough: Callable[[Path], bool] = lambda _: False) -> str:
    """Returns the most that `run` had resident, and the most that it held in ledgers."""
    own = held = 0
    with scratch() as directory, subprocess.Popen(
            [str(BUILD / "heapprof"), "run", "--rate", "1", *options, "bash", "-c", script],
            cwd=directory, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            # A descriptor, or the process, may go while we look.
            with contextlib.suppress(OSError, IndexError):
                own = own_peak(process.pid)
                held = max(held, held_ledgers(process.pid))
            if process.stdin and is_enough(directory):
                process.stdin.close()
            time.sleep(0.05)
    return f"{own / 2**20:.1f} + {held / 2**20:.1f}"


def children(count: int, *options: str) -> str:
    return peaks(options, f"for ((i = 0; i < {count}; i++)); do {CHILD}; done")


def dumps(count: int) -> str:
    def is_enough(directory: Path) -> bool:
        return any(int(path.name.split(".")[2]) >= count
                   for path in directory.glob("heap.*.*.pb.gz"))

    return peaks(["--every", "1ms", "--keep", "3"], "exec perl -e '<STDIN>'", is_enough)


if __name__ == "__main__":
    print_table("MiB that run had resident, plus MiB of ledgers that it held, at their peaks", [
        ["How many", "Short children", "Short children, with --http", "Dumps of one process"],
        *([f"{count:,}", children(count), children(count, "--http", "0"), dumps(count)]
          for count in COUNTS)])
