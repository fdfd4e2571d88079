"""A forking server that gives up its rights has exact totals under `run`, wherever that runs and
however it ends."""

import os
import signal
import socket

import pytest
from support.build import program
from support.expected import CERTAIN
from support.hazard import require_root
from support.running import SPRAWLED_BLOCKS, children_of, profiles, running, status_of, with_place
from support.process import wait_until

WORKERS, REQUESTS = 3, 60


def ask():
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("socket")
        assert client.recv(2) == b"ok"


@pytest.mark.full
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL],
                         ids=["exit", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("file_system", ["overlayfs", "tmpfs", "full", "read-only"])
def test_totals_are_exact(file_system, ending):
    require_root()
    os.mkdir("empty")
    with running("--rate", 1, program("daemons.c"), "serve_with_workers", WORKERS,
                 within=["unshare", "--mount", *with_place(file_system)]) as process:
        assert process.stdout.read(6 * WORKERS).count("ready") == WORKERS
        for _ in range(REQUESTS):
            ask()
        master = children_of(process.pid)[-1]
        if ending:
            for worker in children_of(master):
                os.kill(worker, ending)
                wait_until(lambda: status_of(worker)["State"][0] == "Z")
            os.kill(master, ending)
            process.wait(timeout=60)
        words = process.communicate(timeout=60)[1]
    assert process.returncode == (128 + ending if ending else 0)
    assert words.splitlines()[-1].startswith("Next: ")
    found = profiles()
    assert [(profile.facts["reason"], profile.warnings) for profile in found] == [
        ("killed" if ending else "exit", [])] * (1 + WORKERS)
    sprawled = WORKERS * SPRAWLED_BLOCKS
    assert [sum(profile.total(kind) for profile in found)
            for kind in ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]] == [
        1 + sprawled + 200 * REQUESTS, CERTAIN + 100 * sprawled + 102_400 * REQUESTS,
        1 + sprawled + 100 * REQUESTS, CERTAIN + 100 * sprawled + 100_000 * REQUESTS]
