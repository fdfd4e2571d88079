"""A real Prometheus scrapes the metrics."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.build import program
from support.expected import CERTAIN
from support.process import run_plain, started, wait_until
from support.server import serving


def query(url, expression):
    """The result is empty while the server is starting."""
    result = run_plain("promtool", "query", "instant", "-o", "json", url, expression, status=None)
    series = json.loads(result.stdout) if result.returncode == 0 else []
    return [float(each["value"][1]) for each in series]


def test_prometheus_follows_workers_as_they_are_replaced():
    with started(program("live.c"), "supervise") as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            linted = run_plain("promtool", "check", "metrics",
                               stdin=server.get("/metrics").body.decode())
            assert linted.stdout == linted.stderr == ""
            Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [
                {"job_name": "heapprof", "scrape_interval": "100ms",
                 "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}]}))
            with started("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                         "--web.listen-address=127.0.0.1:0", preload=()) as prometheus:
                address = next(found[1] for line in prometheus.stderr if (
                    found := re.search(r'msg="Listening on" .*address=(\S+)', line)))
                url = f"http://{address}"
                for workers in 1, 2, 3:
                    wait_until(lambda: query(url, "heapprof_allocated_bytes_total") == [
                        (1 + 2 * workers) * CERTAIN])
                    assert query(url, "heapprof_live_bytes") == [3 * CERTAIN]
                    print(file=host.stdin, flush=True)
                    host.stdout.readline()
                assert query(url, "resets(heapprof_allocated_bytes_total[5m])") == [0]
                assert query(url, 'count({__name__=~"heapprof_.*"})') == [len(server.metrics())]


def test_no_series_drops_out_of_a_scrape_during_which_a_worker_ends():
    with started(program("live.c"), "supervise") as host:
        host.stdout.readline()
        with serving(host.pid) as server, ThreadPoolExecutor() as pool:
            series = set(server.metrics())
            assert "heapprof_allocator_mapped_bytes" in series

            def replace_workers():
                for _ in range(1000):
                    print(file=host.stdin, flush=True)
                    host.stdout.readline()

            replacing = pool.submit(replace_workers)
            missing = set()
            while not replacing.done():
                missing |= series - set(server.metrics())
            replacing.result()
            assert missing == set()
