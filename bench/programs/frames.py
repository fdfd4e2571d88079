"""Prints the nanoseconds that a block of malloc's takes beneath 30 Python frames."""

import time
from typing import Any

COUNT = 200_000
FRAMES = 30


def innermost() -> float:
    start = time.perf_counter_ns()
    for _ in range(COUNT):
        bytes(1000)
    return (time.perf_counter_ns() - start) / COUNT


# Each function has its own name and file, and makes its call after twenty lines.
names: dict[str, Any] = {"function_0": innermost}
for number in range(1, FRAMES - 1):
    source = (f"def function_{number}():\n" + "    total = len(str(12)) + 1\n" * 20
              + f"    return function_{number - 1}()")
    path = f"/srv/service/lib/site-packages/package/module_{number}.py"
    exec(compile(source, path, "exec"), names)
print(names[f"function_{FRAMES - 2}"]())
