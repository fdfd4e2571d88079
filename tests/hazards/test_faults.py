"""The Nth system call of each kind fails, for every N."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from support.build import LIBRARY, program, shared_library
from support.expected import CERTAIN
from support.hazard import plugin
from support.process import DEFAULT_RATE, run
from support.profile import Profile
from support.system_calls import numbers_of

TRUTH = {"held": CERTAIN, "in_plugin": CERTAIN, "numbered_site": 1200 * CERTAIN}


def owns_up(profile):
    """Whether the profile shows that something is missing from it."""
    return bool(profile.warnings or profile.cum("alloc_space")["[incomplete]"])


def is_right(profile):
    live = {name: size - size % CERTAIN for name, size in profile.flat("inuse_space").items()}
    return {name: size for name, size in live.items() if size} == TRUTH


@pytest.mark.parametrize("call, rate", [
    *itertools.product(["mmap", "openat", "write", "renameat", "renameat2"], [1, DEFAULT_RATE]),
    *itertools.product(["close", "mkdirat", "pread64"], [DEFAULT_RATE])])
def test_the_host_survives_the_loss_is_reported_and_a_later_dump_works(call, rate):
    (number,) = numbers_of([call])
    for nth in itertools.count(1):
        shutil.rmtree("run", ignore_errors=True)
        os.mkdir("run")
        result = run(program("swept.c"), "everything", plugin(), rate=rate, at_exit=0,
                     preload=[LIBRARY, shared_library("faults.c")], popen={"cwd": "run"},
                     env={"FAULT": str(number), "NTH": str(nth)})
        if not Path("run/injected").exists():
            break
        errors = list(map(int, result.stdout.split()))
        failed = [index for index, error in enumerate(errors) if error]
        assert len(failed) <= 1 and result.stderr.count("cannot ") == len(failed), nth
        assert not list(Path("run").rglob(".*")), nth
        for index, path in enumerate(["heap.pb.gz", "new/second.pb.gz", "new/third.pb.gz"]):
            if index in failed:
                assert not Path("run", path).exists(), nth
                continue
            profile = Profile(Path("run", path))
            assert is_right(profile) or owns_up(profile), nth
            assert profile.losses.get("lost_dumps", 0) == sum(i < index for i in failed), nth
    print(f"{call}: {nth - 1} faults")
    assert nth > 1
