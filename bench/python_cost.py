"""What Python's frames and objects cost, beside tracemalloc and memray."""

import shutil
import subprocess
from functools import partial

from measure import (BUILD, ROUNDS, Setup, Workload, alternate, instructions, print_table, ratios,
                     run, summary)
from setups import GLIBC, HEAPPROF, NOISE
from workloads import PROGRAMS

DEBIAN = "/usr/bin/python3"
WITH_MEMRAY = BUILD / "pythons" / "memray"


def mode(name: str, *more: str) -> Setup:
    return Setup(name, (*HEAPPROF.variables, f"HEAPPROF_PYTHON={name}", *more), GLIBC)


MODES = [mode("off"), mode("frames"), mode("objects")]
TRACEMALLOC = [Setup(f"tracemalloc, {frames}", (f"PYTHONTRACEMALLOC={count}",), GLIBC)
               for frames, count in [("1 frame", 1), ("30 frames", 30)]]


def parsing(python: str, *options: str) -> Workload:
    return Workload(" ".join(options), (python, *options, str(PROGRAMS / "parse.py")),
                    ("PYTHONHASHSEED=0",))


def cost_of_a_sample() -> None:
    workload = Workload("frames", (DEBIAN, str(PROGRAMS / "frames.py")))
    off, frames = (mode(name, "HEAPPROF_RATE=1") for name in ["off", "frames"])
    times = alternate([off, frames], lambda setup: float(run(workload, setup).stdout), 3 * ROUNDS)
    print("\nMicroseconds that 30 Python frames add to a sample:",
          summary((more - less) / 1000 for more, less in zip(times[frames], times[off])))


def on_debians_python() -> None:
    workload = parsing(DEBIAN)
    times = alternate([GLIBC, NOISE, *MODES], partial(run, workload), 3 * ROUNDS)
    base = instructions(workload, GLIBC)
    slow = alternate([GLIBC, *TRACEMALLOC], partial(run, workload), 3)
    print_table("Debian's Python", [
        ["", "Times slower", "Instructions added"],
        *([setup.name, summary(ratios(times[setup], times[GLIBC], "wall")),
           f"{instructions(workload, setup) / base - 1:+.1%}"] for setup in [NOISE, *MODES]),
        *([setup.name, summary(ratios(slow[setup], slow[GLIBC], "wall")), ""]
          for setup in TRACEMALLOC)])


def beside_memray() -> None:
    python = str(WITH_MEMRAY / "bin" / "python3")
    if not WITH_MEMRAY.exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", WITH_MEMRAY, "-c", "conda-forge",
                        "--override-channels", "python=3.13", "memray"], check=True)
    memray = ["-m", "memray", "run", "-q", "--aggregate", "-o", "out"]
    cases = {"unprofiled": (parsing(python), GLIBC), "the noise": (parsing(python), NOISE),
             **{setup.name: (parsing(python), setup) for setup in MODES[1:]},
             "memray": (parsing(python, *memray), GLIBC),
             "memray, with objects and native frames": (
                 parsing(python, *memray, "--trace-python-allocators", "--native"), GLIBC)}
    times = alternate(list(cases), lambda name: run(*cases[name]))
    print_table("Python 3.13 from conda-forge", [
        ["", "Times slower"], *([name, summary(ratios(times[name], times["unprofiled"], "wall"))]
                                for name in list(cases)[1:])])


if __name__ == "__main__":
    cost_of_a_sample()
    on_debians_python()
    if shutil.which("micromamba"):
        beside_memray()
    else:
        print("\nmemray is not measured: it is installed with micromamba, which is missing.")
