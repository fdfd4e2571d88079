"""Real servers, and what every real program's profiles must be like."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import tempfile
from pathlib import Path

from support.build import LIBRARY
from support.pprof import top
from support.process import numbered_dumps, run_plain, started, wait_until
from support.profile import Profile


def check_profiles(*expected, directory=".", generated_code=False):
    """Every dump is valid and whole, and some function's name holds each expected word."""
    profiles = [Profile(path) for path in numbered_dumps(directory=directory)]
    assert all(profile.losses == {} for profile in profiles)
    assert not list(Path(directory).glob(".heapprof*"))
    names = {name for profile in profiles for name in profile.cum("alloc_space")}
    for word in expected:
        assert any(word in name for name in names), word
    leaves = {name for profile in profiles for name in profile.flat("alloc_space")}
    assert not leaves & {"malloc", "calloc", "realloc", "_Znwm", "_Znam"}
    if not generated_code:
        assert all(profile.lacks("[incomplete]") for profile in profiles)
    assert top("-sample_index=alloc_space", Path(directory, "heap.pb.gz"))
    return profiles


def signal_for_redis():
    """Newer releases use SIGUSR2 themselves."""
    version = re.search(r"v=(\d+)\.(\d+)", run_plain("redis-server", "--version").stdout).groups()
    return int(signal.SIGUSR2 if tuple(map(int, version)) <= (7, 0) else signal.SIGRTMIN + 3)


@contextlib.contextmanager
def open_directory():
    """Makes a directory with the library in it, for a server that will not work as root."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        shutil.copy(LIBRARY, directory)
        yield Path(directory)


@contextlib.contextmanager
def postgres(directory, *settings, **options):
    """Yields a new server, and a function that runs one of its clients."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid} if os.geteuid() == 0 else {}
    inside = {"cwd": directory, **user}

    def client(name, *words, **more):
        return run_plain(programs / name, "-h", directory, "-U", "test", *words, **more)

    run_plain(programs / "initdb", "-N", "-U", "test", "data", popen=inside)
    with started(programs / "postgres", "-D", "data", "-k", directory, "--listen_addresses=",
                 "--fsync=off", *settings, popen=inside, **options) as server:
        wait_until(lambda: client("pg_isready", "-d", "postgres", status=None).returncode == 0)
        yield server, client
