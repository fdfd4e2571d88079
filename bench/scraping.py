"""What being scraped costs redis-server under load, and the server."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD, ROUNDS

SCRAPES = 100
# No proxy may come between us and the loopback.
CLIENT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def started(command: list[str], env: dict[str, str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, env={**os.environ, **env}, text=True, stderr=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def resident_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20


def scrape(url: str, count: int) -> None:
    for _ in range(count):
        CLIENT.open(f"{url}debug/pprof/allocs").read()
        CLIENT.open(f"{url}metrics").read()


def host_seconds(pid: int, url: str | None) -> float:
    """Measures a fixed load, with or without scrapes during it."""
    before = cpu_seconds(pid)
    with started(["redis-benchmark", "-s", "socket", "-t", "set", "-r", "100000", "-d", "1000",
                  "-n", "300000", "-q"], {}) as load:
        if url:
            scrape(url, SCRAPES)
        load.wait()
    return cpu_seconds(pid) - before


def measure(state: str) -> None:
    profiled = {"LD_PRELOAD": str(BUILD / "libheapprof.so"), "HEAPPROF_STATE_DIR": state}
    with started(["redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""],
                 profiled) as redis:
        time.sleep(0.5)
        serve = [str(BUILD / "heapprof"), "serve", str(redis.pid), "--http", "0"]
        with started(serve, {}) as server:
            assert server.stderr
            url = re.findall(r"http://\S+", server.stderr.readline())[0]
            host_seconds(redis.pid, url)
            pairs = [(host_seconds(redis.pid, None), host_seconds(redis.pid, url))
                     for _ in range(ROUNDS)]
            costs = [1000 * (scraped - quiet) / SCRAPES for quiet, scraped in pairs]
            early, start = resident_mebibytes(server.pid), time.perf_counter()
            scrape(url, 1000)
            print(f"  {'state file' if state else 'memory':10}  host CPU a scrape "
                  f"{statistics.median(costs):+.2f} ms ({min(costs):+.2f} to {max(costs):+.2f}); "
                  f"a scrape takes {time.perf_counter() - start:.1f} ms; server {early:.1f} MiB, "
                  f"{resident_mebibytes(server.pid):.1f} MiB after 1,000 more")


def main() -> None:
    print("\nScraping redis-server. At one scrape a second, 10 ms is 1% of a busy host's CPU time.")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for state in ["", "state"]:
            measure(state)


if __name__ == "__main__":
    main()
