"""Real programs do the same work again and again while attached to, and nothing is left of it.

At rate 1 a missed free would stay live, so what is live must be a tiny part of what was allocated.
"""

import http.server
import json
import os
import socket
import threading
from pathlib import Path

import pytest
from support.attaching import attached, has_hooks
from support.compat import open_directory
from support.process import numbered_dumps, started, wait_until
from support.profile import Profile
from support.running import children_of

ROUNDS = 40


def check_no_leak(pid, work, *options):
    work()
    with attached(pid, "--rate", 1, "--json", *options) as command:
        for _ in range(ROUNDS):
            work()
    assert json.loads(command.output)["growing"] == 0, command.output
    profiles = [Profile(path) for path in numbered_dumps()]
    assert all(each.losses == {} and each.lacks("[incomplete]") for each in profiles)
    made, live = (sum(each.total(kind) for each in profiles)
                  for kind in ["alloc_objects", "inuse_objects"])
    # The last round's blocks may not be freed yet.
    assert made >= 2 * ROUNDS and live <= 2 * made / ROUNDS
    assert not has_hooks(pid)


def by_lines(process, line, answer):
    def work():
        print(line, file=process.stdin, flush=True)
        assert any(answer in each for each in process.stdout)
    return work


@pytest.mark.parametrize("command, line", [
    (["/usr/bin/python3", "-uc", "import json, sys\nfor line in sys.stdin: print(eval(line))"],
     "len(json.loads(json.dumps(['x' * 1000 + str(i) for i in range(300)]))) + 4021"),
    (["stdbuf", "-oL", "sqlite3"],
     "create table t as select hex(randomblob(500)) from generate_series(1, 300); "
     "select count(*) + 4021 from (select * from t order by 1); drop table t;"),
    (["lua5.4", "-e", "for line in io.lines() do print(load(line)()) io.flush() end"],
     "local t = {} for i = 1, 300 do t[i] = {('x'):rep(i)} end "
     "local n = #t t = nil collectgarbage() return n + 4021")], ids=["python3", "sqlite3", "lua"])
def test_an_interpreter(command, line):
    with started(*command, preload=()) as process:
        check_no_leak(process.pid, by_lines(process, line, "4321"))


def test_xmllint():
    Path("doc.xml").write_text("<list>" + "<item id='1'>text</item>" * 300 + "</list>")
    with started("stdbuf", "-oL", "xmllint", "--shell", "doc.xml", preload=()) as process:
        check_no_leak(process.pid,
                      by_lines(process, "load doc.xml\nxpath count(//item) + 4021", "4321"))


def test_redis():
    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 preload=()) as server:
        wait_until(lambda: os.path.exists("socket"))
        with started("redis-cli", "-s", "socket", preload=()) as client:
            lines = [f"set key{i} {'x' * 200}" for i in range(100)] + ["flushall", "echo 4321"]
            check_no_leak(server.pid, by_lines(client, "\n".join(lines), "4321"))


def test_curl():
    allowed, arrived = threading.Semaphore(0), threading.Semaphore(0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            arrived.release()
            allowed.acquire(timeout=60)
            self.send_error(404)

    def work():
        allowed.release()
        assert arrived.acquire(timeout=60)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with started("curl", "-s", "--noproxy", "*",
                     f"http://127.0.0.1:{server.server_port}/[1-1000]", preload=()) as process:
            assert arrived.acquire(timeout=60)
            check_no_leak(process.pid, work)
        server.shutdown()


def test_nginx_and_its_workers():
    with open_directory() as directory:
        (directory / "nginx.conf").write_text(f"""
            daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
            http {{ access_log off; gzip on; gzip_types text/plain; client_body_temp_path t;
                    proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
                    server {{ listen unix:{directory}/socket; return 200 "{'text ' * 99}"; }} }}""")

        def work():
            with socket.socket(socket.AF_UNIX) as link:
                link.connect(str(directory / "socket"))
                link.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n"
                             b"Connection: close\r\n\r\n")
                assert b"Content-Encoding: gzip" in link.makefile("rb").read()

        with started("/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr",
                     preload=()) as master:
            wait_until(lambda: len(children_of(master.pid)) == 2)
            check_no_leak(master.pid, work, "--tree")
    assert len(numbered_dumps()) == 3
