"""`heapprof serve` on a free port of the loopback."""

import contextlib
import http.client
import re
from pathlib import Path

from support.command import COMMAND
from support.process import started
from support.profile import Profile


class Server:
    def __init__(self, process):
        self.process = process
        self.port = int(re.search(r"serving http://.*:(\d+)/", process.stderr.readline())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def get(self, path, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, path, headers=headers)
            response = link.getresponse()
            response.body = response.read()
            return response

    def profile(self, path="/debug/pprof/heap"):
        return self.read(self.get(path))

    @staticmethod
    def read(response):
        assert response.status == 200, response.body
        Path("fetched").write_bytes(response.body)
        return Profile("fetched")

    def metrics(self, query=""):
        lines = self.get(f"/metrics{query}").body.decode().splitlines()
        pairs = (line.split() for line in lines if line[0] != "#")
        return {name: float(value) if "." in value else int(value) for name, value in pairs}


@contextlib.contextmanager
def serving(pid):
    with started(COMMAND, "serve", pid, "--http", "127.0.0.1:0", preload=()) as process:
        yield Server(process)
