"""What `heapprof watch` costs, on a pseudo-terminal, while it watches a busy process."""

import os
import pty
import select
import subprocess
import termios
import time

from measure import BUILD, ROUNDS, print_table, summary
from scraping import cpu_seconds

# The history of each stack is full by then.
WARM_UP_SECONDS = 20
ROUND_SECONDS = 10


def drain(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 65536)


def measure(stacks: int) -> list[str]:
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (50, 160))
    preload = {"LD_PRELOAD": str(BUILD / "libheapprof.so"), "HEAPPROF_AT_EXIT": "0"}
    with subprocess.Popen([BUILD / "bench" / "busy", str(stacks)], stdin=subprocess.PIPE,
                          env={**os.environ, **preload}) as host:
        time.sleep(WARM_UP_SECONDS)
        with subprocess.Popen([BUILD / "heapprof", "watch", str(host.pid)], stdin=far, stdout=far,
                              env={**os.environ, "TERM": "xterm"}) as watch:
            drain(near, 3)
            shares = []
            for _ in range(ROUNDS):
                before = cpu_seconds(watch.pid)
                drain(near, ROUND_SECONDS)
                shares.append(100 * (cpu_seconds(watch.pid) - before) / ROUND_SECONDS)
            watch.terminate()
    os.close(near)
    os.close(far)
    return [f"{stacks:,}", f"{sum(shares) / len(shares):.2f}", summary(shares)]


def main() -> None:
    print_table("heapprof watch", [["Stacks", "% of a core", f"By {ROUND_SECONDS} s"],
                                   *map(measure, [200, 2000])])


if __name__ == "__main__":
    main()
