"""The routes for time and threads."""

import contextlib
import gzip
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.attaching import read_until_ready
from support.pprof import top
from support.process import started, wait_until
from support.profile import fields, numbers, one
from support.running import children_of, status_of
from support.server import Server
from support.timing import states_of, ways


@contextlib.contextmanager
def running(way, *words):
    with started(*way.command, "run", "--http", "127.0.0.1:0", "--", *words, preload=()) as command:
        server = Server(command)
        read_until_ready(command)
        server.pid = children_of(command.pid)[-1]
        yield server


@pytest.fixture
def server(way):
    with running(way, way.program(), "every_kind", 2) as server:
        wait_until(lambda: states_of(server.pid).count("S") == 7)
        yield server


def events_of(server):
    links = []
    for path in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(path))
    return links.count("anon_inode:[perf_event]")


def states(profile):
    return {row.labels["state"] for row in profile.rows}


def fetch_all(server, *paths):
    with ThreadPoolExecutor(len(paths)) as clients:
        return list(clients.map(server.get, [f"/debug/pprof/{path}" for path in paths]))


def test_pprof_takes_a_cpu_profile_from_serve(way):
    with started(*way.user, "env", f"LD_PRELOAD={Path.cwd()}/libheapprof.so", way.program(),
                 "every_kind", 0, preload=()) as process:
        read_until_ready(process)
        with started(*way.command, "serve", process.pid, "--http", 0, preload=()) as command:
            flat = top(f"{Server(command).url}/debug/pprof/profile?seconds=1", unit="ns")
    assert max(flat, key=flat.get) == "heavy"


def test_each_route_has_its_types_and_states(server):
    responses = fetch_all(server, "profile?seconds=1&sampling=200", "wall?seconds=1",
                          "block?seconds=1", "mutex?seconds=1")
    cpu, wall, block, mutex = map(server.read, responses)
    assert list(cpu.units.items()) == [("samples", "count"), ("cpu", "nanoseconds")]
    period_type = fields(one(cpu.raw, 11))
    assert [cpu.strings[one(period_type, number)] for number in (1, 2)] == ["cpu", "nanoseconds"]
    assert cpu.period == 5 * 10**6 and one(cpu.raw, 9) > 0 and one(cpu.raw, 10) >= 10**9
    assert cpu.flat("cpu")["heavy"] == pytest.approx(cpu.flat("samples")["heavy"] * cpu.period,
                                                     rel=0.15)
    assert states(wall) == {"running", "lock", "I/O", "sleep"}
    assert wall.total("wall") == pytest.approx(8 * one(wall.raw, 10), rel=0.03)
    assert states(block) == {"lock", "I/O", "sleep"}
    assert states(mutex) == {"lock"} and [row.thread for row in mutex.rows] == ["blocked"]
    assert mutex.cum("delay")["take_lock"] == pytest.approx(one(mutex.raw, 10), rel=0.03)
    threads = server.profile("/debug/pprof/threads")
    assert threads.total("threads") == 8 and threads.cum("threads")["await_work"] == 2
    text = server.get("/debug/pprof/threads?debug=1")
    assert text.headers["Content-Type"].startswith("text/plain")
    assert b"2 threads, sleep: idle " in text.body and b"    be_spinning  spending.c:" in text.body


def test_pid_picks_one_process(way):
    script = f"{way.program()} every_kind 0; true"
    with running(way, "sh", "-c", script) as server:
        paths = ["profile?seconds=1", f"profile?seconds=1&pid={server.pid}"]
        both, shell = map(server.read, fetch_all(server, *paths))
    assert both.facts["processes"] == "2" and both.rows_of("heavy")
    assert shell.facts["processes"] == "1" and shell.total("cpu") < 5e7


def test_a_picked_process_that_ends_between_two_looks_keeps_its_time(way):
    script = f"PAUSE_AROUND=1 {way.program()} short_threads 1 80; cat"
    with running(way, "sh", "-c", script) as server, ThreadPoolExecutor() as client:
        path = f"/debug/pprof/profile?seconds=60&sampling=1000&pid={children_of(server.pid)[0]}"
        response = client.submit(server.get, path)
        wait_until(lambda: events_of(server) == 2 * os.cpu_count())
        print("\n", file=server.process.stdin, flush=True)
        assert server.read(response.result()).cum("cpu")["briefly"] > 5e7


@pytest.mark.full
def test_a_large_profile_is_made_to_fit_scrapers(way):
    with running(way, way.program(), "wanders") as server:
        def is_cut(seconds):
            profile = server.profile(f"/debug/pprof/profile?seconds={seconds}&sampling=1000")
            return "[other stacks]" in profile.flat("cpu") and profile

        # On a busy machine it takes longer to get enough samples.
        profile = is_cut(3) or is_cut(12)
    assert len(gzip.decompress(Path("fetched").read_bytes())) <= 2 << 20
    assert max(len(numbers(fields(row), 1)) for row in profile.raw[2]) == 1000
    measured = int(profile.facts["user_ns"]) + int(profile.facts["kernel_ns"])
    assert profile.total("cpu") == pytest.approx(measured, rel=0.03)


@contextlib.contextmanager
def asking(server, path):
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(f"GET /debug/pprof/{path} HTTP/1.0\r\n\r\n".encode())
        yield link


def test_a_fifth_request_is_refused_and_clients_that_leave_end_their_sampling(server):
    with contextlib.ExitStack() as stack:
        for count in range(1, 5):
            stack.enter_context(asking(server, "profile?seconds=3600"))
            # Each CPU has a ring, and an event for each of the eight threads.
            wait_until(lambda: events_of(server) == count * 9 * os.cpu_count())
        response = server.get("/debug/pprof/profile?seconds=1")
        assert response.status == 503 and b"4 requests are sampling" in response.body
        assert server.get("/debug/pprof/heap").status == 200
    wait_until(lambda: events_of(server) == 0)
    wait_until(lambda: server.get("/debug/pprof/threads").status == 200)


def test_a_request_gets_what_there_is_when_the_program_ends(server):
    with asking(server, "wall?seconds=3600") as link:
        wait_until(lambda: events_of(server))
        server.process.communicate(timeout=30)
        assert link.recv(100).startswith(b"HTTP/1.1 200 ")
    assert server.process.returncode == 0


def test_parameters_are_bounded(server):
    for query, cause in [("profile?sampling=1001", "a whole number from 1 to 1000"),
                         ("wall?sampling=0", "sampling must be"),
                         ("block?seconds=3601", "seconds must be"),
                         ("threads?debug=x", "debug must be")]:
        response = server.get(f"/debug/pprof/{query}")
        assert response.status == 400 and cause.encode() in response.body


@ways("refused")
def test_without_perf_events_no_request_stops_a_thread(server):
    (spinning,) = [tid for tid in os.listdir(f"/proc/{server.pid}/task")
                   if status_of(tid)["Name"] == "spinning"]
    wait_until(lambda: server.get("/debug/pprof/heap").status == 200)
    before = status_of(spinning)["voluntary_ctxt_switches"]
    cpu, wall, mutex, threads = fetch_all(server, "profile?seconds=1", "wall?seconds=1",
                                          "mutex?seconds=1", "threads?debug=1")
    assert status_of(spinning)["voluntary_ctxt_switches"] == before
    for response in cpu, wall:
        assert response.status == 503 and b"a seccomp filter refuses perf events" in response.body
    assert server.read(mutex).cum("delay")["take_lock"] > 0
    assert b"1 running thread has no stack: a seccomp filter refuses" in threads.body
