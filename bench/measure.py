"""Running a workload under a profiler, and summing up what it took."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
ROUNDS = int(os.environ.get("ROUNDS", "7"))
Thing = TypeVar("Thing")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Setup:
    name: str
    variables: tuple[str, ...] = ()
    base: "Setup | None" = None  # the same allocator, unprofiled
    wrapper: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workload:
    name: str
    command: tuple[str, ...]
    variables: tuple[str, ...] = ()
    client: Callable[[Path], None] | None = field(default=None)  # drives a server, and stops it


@dataclass(frozen=True)
class Usage:
    start: float
    end: float
    cpu: float
    peak_mebibytes: float
    stdout: str
    stderr: str

    @property
    def wall(self) -> float:
        return self.end - self.start


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def run_in(directory: Path, workload: Workload, setup: Setup, tool: Sequence[str] = ()) -> Usage:
    """A tool that is itself a program gets no preloaded library: `env` passes that on."""
    variables = [*workload.variables, *setup.variables]
    words = [*tool, "env", *variables] if tool else variables
    command = [str(BUILD / "bench" / "timed"), "usage", *words, *setup.wrapper, *workload.command]
    with subprocess.Popen(command, cwd=directory, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        if workload.client:
            workload.client(directory)
        stdout, stderr = process.communicate()
    if process.returncode != 0 or "cannot be preloaded" in stderr:
        raise SystemExit(f"{workload.name} failed with {setup.name}:\n{stderr}")
    start, end, cpu, peak = map(float, (directory / "usage").read_text().split())
    return Usage(start, end, cpu, peak / 1024, stdout, stderr)


def run(workload: Workload, setup: Setup, tool: Sequence[str] = ()) -> Usage:
    with scratch() as directory:
        return run_in(directory, workload, setup, tool)


def instructions(workload: Workload, setup: Setup) -> int:
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
    counts = re.findall(r"I +refs: +([\d,]+)", run(workload, setup, tool).stderr)
    return sum(int(count.replace(",", "")) for count in counts)


def alternate(things: Sequence[Thing], measure: Callable[[Thing], Result],
              rounds: int = ROUNDS) -> dict[Thing, list[Result]]:
    """Measures each in turn, round after round, so that a slow minute is slow for all."""
    results: dict[Thing, list[Result]] = {thing: [] for thing in things}
    for number in range(rounds):
        for thing in reversed(things) if number % 2 else things:
            results[thing].append(measure(thing))
    return results


def summary(values: Iterable[float], form: str = ".2f") -> str:
    """Returns the median and the quartiles."""
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def ratios(values: Sequence[Usage], bases: Sequence[Usage], what: str) -> list[float]:
    """Compares the measurements round by round."""
    return [getattr(value, what) / getattr(base, what) for value, base in zip(values, bases)]


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints the rows as a Markdown table. The first row is the heading."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    print(f"\n{title}\n")
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|",
              flush=True)
