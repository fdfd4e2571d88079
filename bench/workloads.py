"""The programs that the profilers are measured on."""

import subprocess
import time
from pathlib import Path

from measure import BUILD, Workload

PROGRAMS = Path(__file__).resolve().parent / "programs"


def pairs(name: str, pattern: str, count: int, threads: int = 1) -> Workload:
    return Workload(name, (str(BUILD / "bench" / "pairs"), pattern, str(count), str(threads)))


def scale(kind: str, size: int) -> Workload:
    return Workload(f"{size:,}", (str(BUILD / "bench" / "scale"), kind, str(size)))


def load_redis(directory: Path) -> None:
    socket = directory / "socket"
    deadline = time.monotonic() + 60
    while not socket.exists() and time.monotonic() < deadline:
        time.sleep(0.001)
    try:
        subprocess.run(["redis-benchmark", "-s", socket, "-t", "set,get,lpush,lpop", "-r", "100000",
                        "-n", "100000", "-P", "16", "-q"], check=True, capture_output=True)
    finally:
        subprocess.run(["redis-cli", "-s", socket, "shutdown", "nosave"], check=True)


# The other profilers take native stacks only. python_cost.py measures Python's frames.
PYTHON = Workload("python3", ("/usr/bin/python3", str(PROGRAMS / "parse.py")),
                  ("PYTHONMALLOC=malloc", "PYTHONHASHSEED=0", "HEAPPROF_PYTHON=off"))
SHORT_PYTHON = Workload("python3, a short run", (*PYTHON.command, "short"), PYTHON.variables)
LUA = Workload("Lua", ("lua5.4", str(PROGRAMS / "trees.lua")))
SQLITE = Workload("sqlite3", ("sqlite3", ":memory:", f".read '{PROGRAMS / 'queries.sql'}'"))
CLANG = Workload("clang++", ("clang++", "-O1", "-c", str(PROGRAMS / "templates.cc")))
# It is linked with jemalloc, so only the setups on that allocator apply.
REDIS = Workload("redis-server",
                 ("redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""),
                 client=load_redis)
REAL_PROGRAMS = [PYTHON, LUA, SQLITE, CLANG, REDIS]
