"""The library passes a thread its argument, and must not make that look lost."""

import pytest
from support.build import LIBRARY, program, shared_library
from support.command import answer
from support.process import started
from support.profile import Profile


@pytest.mark.parametrize("scenario", ["starting", "running"])
def test_a_thread_s_argument_is_reachable(scenario):
    behind = [shared_library("thread_argument.c", "-DLIBRARY")] if scenario == "starting" else []
    with started(program("thread_argument.c"), scenario, preload=[LIBRARY, *behind],
                 rate=1) as process:
        assert process.stdout.readline() == "ready\n"
        result = answer("scan", process.pid)
    assert (result["scan"], result["unreachable_objects"]) == ("complete", 0)
    assert Profile("scan.pb.gz").flat("inuse_objects")["argument"] == 1
