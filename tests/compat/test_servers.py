"""Servers under load give the same answers when profiled. Each listens on a Unix socket only."""

import http.client
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.build import LIBRARY
from support.compat import check_profiles, open_directory, postgres, signal_for_redis
from support.pprof import pprof, top
from support.process import dump_by_signal, run_plain, started, wait_until
from support.server import serving

full = pytest.mark.full


def redis_answers(directory, **options):
    os.mkdir(directory)
    address = f"{directory}/socket"

    def ask(*words):
        return run_plain("redis-cli", "-s", address, *words).stdout

    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--dir", directory,
                 "--save", "", "--enable-debug-command", "yes", **options) as server:
        wait_until(lambda: os.path.exists(address))
        ask("debug", "populate", 100_000)
        with started("redis-benchmark", "-s", address, "-t", "set,incr,lpush,hset", "-n", 40_000,
                     "-P", 8, "-q", preload=()) as load:
            assert "started" in ask("bgsave")
            if options.get("rate"):
                dump_by_signal(server.pid, options["signal"])
            load.communicate(timeout=100)
        wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
        assert "rdb_last_bgsave_status:ok" in ask("info", "persistence")
        answers = [load.returncode, ask("dbsize"), ask("get", "counter:__rand_int__"),
                   ask("llen", "mylist")]
        ask("shutdown", "nosave")
        answers += [server.communicate(timeout=60)[1], server.returncode]
    verdict = run_plain("redis-check-rdb", f"{directory}/dump.rdb").stdout
    return [*answers, "RDB looks OK" in verdict]


def test_redis_under_its_benchmark_with_a_background_save(rate):
    profiled = redis_answers("profiled", rate=rate, signal=signal_for_redis())
    assert profiled == redis_answers("plain", preload=())
    check_profiles("debugCommand")


def check_pprof_over_http(server, function):
    for path, *options in [["heap"], ["allocs"], ["allocs", "-seconds=1"]]:
        assert top(*options, f"{server.url}/debug/pprof/{path}", column="cum")[function]
    # Debian's builds have no source lines, so pprof can only find the function.
    assert pprof(f"-list={function}", f"{server.url}/debug/pprof/allocs").startswith("Total: ")


def test_pprof_reads_redis_under_load_over_http():
    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 rate="16K") as redis:
        wait_until(lambda: os.path.exists("socket"))
        with started("redis-benchmark", "-s", "socket", "-t", "set", "-r", 20_000, "-l", "-q",
                     preload=()), serving(redis.pid) as server:
            wait_until(lambda: server.metrics()["heapprof_live_objects"] > 30_000)
            check_pprof_over_http(server, "processCommand")


def fetch(address):
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(address))
        connection.request("GET", "/", headers={"Accept-Encoding": "gzip"})
        return connection.getresponse().read()


NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
# nginx clears its workers' environment, but they are forks and have their settings already.
events {{}}
http {{
    access_log off; gzip on; gzip_types text/plain;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
    scgi_temp_path t;
    server {{ listen unix:{0}/socket; return 200 "{1}"; }}
}}
"""


def nginx_answers(directory, **options):
    configuration, address = directory / "nginx.conf", directory / "socket"
    configuration.write_text(NGINX.format(directory, "first " * 100))
    with started("/usr/sbin/nginx", "-p", directory, "-c", configuration, "-e", "stderr",
                 **options) as server, ThreadPoolExecutor(8) as clients:
        wait_until(lambda: (directory / "nginx.pid").exists())
        before = set(clients.map(fetch, [address] * 500))
        configuration.write_text(NGINX.format(directory, "second " * 100))
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: not before & set(clients.map(fetch, [address] * 50)))
        after = set(clients.map(fetch, [address] * 500))
        server.send_signal(signal.SIGQUIT)
        return before, after, server.communicate(timeout=60), server.returncode


@full
def test_nginx_with_workers_and_a_reload(rate):
    with open_directory() as plain, open_directory() as profiled:
        assert nginx_answers(profiled, rate=rate, out=profiled) == nginx_answers(plain, preload=())
        assert len(check_profiles("ngx_http_core_run_phases", directory=profiled)) >= 3


@full
def test_pprof_and_promtool_read_nginx_and_its_workers_over_http():
    done = threading.Event()
    with open_directory() as directory, ThreadPoolExecutor() as clients:
        (directory / "nginx.conf").write_text(NGINX.format(directory, "text " * 100))
        with started("/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr",
                     rate=1, out=directory) as nginx:
            wait_until(lambda: (directory / "nginx.pid").exists())
            clients.submit(lambda: any(fetch(directory / "socket") and done.wait(0.01)
                                       for _ in iter(int, 1)))
            with serving(nginx.pid) as server:
                wait_until(lambda: server.metrics()["heapprof_processes"] == 3)
                check_pprof_over_http(server, "ngx_spawn_process")
                run_plain("promtool", "check", "metrics",
                          stdin=server.get("/metrics").body.decode())
            done.set()


def postgres_answers(directory, **options):
    with postgres(directory, **options) as (server, client):
        client("pgbench", "-i", "postgres")
        report = client("pgbench", "-c", 4, "-j", 1, "-t", 500, "postgres").stdout
        assert "processed: 2000/2000" in report
        books = client("psql", "-Atc", """
            select count(*), sum(delta) = (select sum(abalance) from pgbench_accounts),
                   (select length(string_agg(filler, '' order by aid)) from pgbench_accounts)
            from pgbench_history""", "postgres").stdout
        server.send_signal(signal.SIGINT)
        log = server.communicate(timeout=60)[1]
    return books, server.returncode, "heapprof" in log, "terminated by" in log


@full
def test_postgresql_under_pgbench(rate):
    with open_directory() as plain, open_directory() as profiled:
        answers = postgres_answers(profiled, rate=rate, out=profiled,
                                   preload=[profiled / LIBRARY.name])
        assert answers == postgres_answers(plain, preload=())
        assert len(check_profiles("PostgresMain", "ExecutorRun", directory=profiled)) >= 3
