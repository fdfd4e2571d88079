"""The pprof endpoints, the metrics and the live report."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.build import program
from support.command import COMMAND, heapprof, refusal
from support.expected import CERTAIN
from support.hazard import in_namespaces
from support.pprof import pprof, top
from support.process import run_plain, started
from support.profile import one
from support.server import serving


@pytest.fixture
def host():
    with started(program("live.c"), "supervise") as process:
        process.worker = int(process.stdout.readline())
        yield process


@pytest.fixture
def server(host):
    with serving(host.pid) as serving_host:
        yield serving_host


def replace_worker(host):
    print(file=host.stdin, flush=True)
    host.worker = int(host.stdout.readline())


@pytest.mark.parametrize("path, default", [("heap", "inuse_space"), ("allocs", "alloc_space")])
def test_profiles_are_as_scrapers_need_them(path, default, server):
    response = server.get(f"/debug/pprof/{path}?gc=1")
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert "Content-Encoding" not in response.headers
    profile = server.profile(f"/debug/pprof/{path}")
    assert list(profile.units) == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    assert profile.default_type == default and one(profile.raw, 10) == 0
    assert profile.rows and all("born" not in row.labels for row in profile.rows)
    assert +top(f"{server.url}/debug/pprof/{path}") == {"held": CERTAIN, "in_child": 2 * CERTAIN}


def test_pprof_lists_source_from_the_server(server):
    assert "MALLOC_SITE(held)" in pprof("-list=^held$", f"{server.url}/debug/pprof/heap")


def test_cumulative_values_do_not_fall_when_a_worker_ends(host, server):
    for workers in range(1, 5):
        profile, metrics = server.profile(), server.metrics()
        assert profile.counts("in_child") == (workers, workers * 2 * CERTAIN, 1, 2 * CERTAIN)
        assert len(profile.rows) == 2
        assert metrics["heapprof_allocated_bytes_total"] == profile.total("alloc_space")
        assert (metrics["heapprof_live_bytes"], metrics["heapprof_processes"]) == (3 * CERTAIN, 2)
        replace_worker(host)


def test_pid_picks_one_process(host, server):
    assert server.profile(f"/debug/pprof/heap?pid={host.worker}").flat("inuse_space") == {
        "in_child": 2 * CERTAIN}
    metrics = server.metrics(f"?pid={host.pid}")
    assert metrics["heapprof_live_bytes"] == metrics["heapprof_peak_bytes"] == CERTAIN
    assert 0 < metrics["heapprof_anonymous_bytes"] < metrics["heapprof_resident_bytes"] < CERTAIN
    assert metrics["heapprof_mapped_bytes"] > CERTAIN
    assert server.get(f"/metrics?pid={server.process.pid}").status == 404


def test_seconds_gives_the_difference_and_holds_up_no_one(host, server):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.profile, "/debug/pprof/heap?seconds=3")
        for _ in range(50):
            assert server.get("/metrics").status == 200
        replace_worker(host)
        assert not waiting.done()
        profile = waiting.result()
    assert [(row.frames[0].function, *row.values.values()) for row in profile.rows] == [
        ("in_child", 1, 2 * CERTAIN, 0, 0)]
    assert one(profile.raw, 10) >= 3 * 10**9


def test_a_change_in_what_is_live_gets_no_interval():
    with started(program("live.c"), "leak_steadily") as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            server.profile("/debug/pprof/heap?seconds=1")
    assert "interval" not in heapprof("top", "fetched").stdout
    assert "interval" in heapprof("top", "--sample-index=alloc_space", "fetched").stdout


def test_the_index_and_the_report_are_pages(host, server):
    assert f'href="/?pid={host.worker}"' in server.get("/debug/pprof/").body.decode()
    report = server.get("/")
    assert report.headers["Content-Type"].startswith("text/html")
    assert b"in_child  live.c:" in report.body and b"What grows" in report.body


def test_the_live_report_quotes_no_file_of_the_servers(host, server):
    heapprof("dump", host.worker, "-o", "dumped")
    assert "MALLOC_SITE(in_child)" in heapprof("report", "dumped").stdout
    assert b"MALLOC_SITE" not in server.get("/").body


def test_downloads_have_file_names(host, server):
    for path, name in {"/debug/pprof/heap": "heap.pb.gz", "/?download=1": "report.html",
                       "/debug/pprof/allocs?seconds=1": "allocs.change.pb.gz",
                       f"/debug/pprof/heap?pid={host.worker}": f"heap.{host.worker}.pb.gz"}.items():
        assert server.get(path).headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert "Content-Disposition" not in server.get("/").headers
    assert b'class="live"' not in server.get("/?download=1").body


@pytest.mark.parametrize("path, status, words", [
    *((f"/debug/pprof/heap?seconds{value}", 400, "seconds")
      for value in ["=0", "=-1", "=1.5", "=x", "=3601", ""]),
    ("/debug/pprof/heap?full=x", 400, "full"), ("/?seconds=0", 400, "seconds"),
    ("/?download=x", 400, "download"),
    ("/metrics?pid=x", 400, "pid"), ("/debug/pprof/trace", 404, "/debug/pprof/heap"),
    ("/debug/pprof/goroutine", 404, "/debug/pprof/allocs")])
def test_what_is_not_served_is_refused_in_the_form_that_pprof_shows(path, status, words, server):
    response = server.get(path)
    assert (response.status, response.headers["X-Go-Pprof"]) == (status, "1")
    assert response.headers["Content-Type"].startswith("text/plain")
    assert words in response.body.decode()


def test_only_requests_for_the_loopback_are_answered(server):
    for name, status in {"localhost:1": 200, "[::1]:6060": 200, "rebound.example": 403,
                         "127.0.0.1.example:6060": 403}.items():
        assert server.get("/metrics", Host=name).status == status
    assert server.get("/metrics", method="POST").status == 405
    assert server.get("/metrics", Padding="x" * 17_000).status == 431


def test_slow_and_waiting_clients_hold_up_no_other(server):
    with contextlib.ExitStack() as stack:
        for request in [b"GET /met", b"GET /debug/pprof/heap?seconds=99 HTTP/1.0\r\n\r\n"] * 40:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).send(request)
        assert server.metrics()["heapprof_processes"] == 2
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_an_address_beyond_the_loopback_gets_a_warning():
    # The server is in a network of its own, where no one can reach it.
    command = [COMMAND, "run", "--http", "0.0.0.0:6060", "true"]
    assert "There is no password" in run_plain(*in_namespaces("--net"), *command).stderr


def test_the_server_ends_with_its_processes_and_refuses_a_port_in_use(host, server):
    assert "Address already in use" in refusal("serve", host.pid, "--http", server.port)
    host.communicate(timeout=60)
    assert server.process.wait(60) == 0
    assert "no such process" in refusal("serve", host.pid)
