"""What every real program's profiles must be like."""

import re
import signal
from pathlib import Path

from support.pprof import top
from support.process import numbered_dumps, run_plain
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
