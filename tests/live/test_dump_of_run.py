"""The pid that a shell or systemd knows is that of `heapprof run`, and not the program's."""

import pytest
from support.build import program
from support.command import COMMAND, heapprof, refusal
from support.expected import CERTAIN
from support.hazard import in_namespaces
from support.process import run_plain, started, wait_until
from support.profile import Profile

RUN = [COMMAND, "run", "--out", "by_run/", "--"]


def children(pid):
    return run_plain("pgrep", "-P", pid, status=None).stdout.split()


def check_dump(pid):
    assert "is heapprof run" in heapprof("dump", pid).stderr
    profile = Profile("heap.pb.gz")
    assert profile.facts["command"] == "live"
    assert profile.flat("inuse_space")["held"] == CERTAIN and profile.lacks("in_child")


@pytest.mark.parametrize("depth", [1, 2], ids=["once", "nested"])
def test_dump_gives_the_program_and_not_its_worker(depth):
    with started(*RUN * depth, program("live.c"), "supervise", preload=()) as process:
        process.stdout.readline()
        check_dump(process.pid)


def test_dump_passes_over_the_orphans_that_run_adopts_in_a_container():
    container = in_namespaces("--pid", "--fork", "--mount-proc")
    script = f"(sleep 600 &); exec {program('live.c')} deaf"
    with started(*container, *RUN, "sh", "-c", script, preload=()) as process:
        process.stdout.readline()
        (supervisor,) = children(process.pid)
        wait_until(lambda: len(children(supervisor)) == 3)
        check_dump(supervisor)


def test_another_parent_of_a_profiled_process_is_not_taken_for_run():
    with started("sh", "-c", '"$@"; true', "sh", *RUN, program("live.c"), "deaf",
                 preload=()) as process:
        process.stdout.readline()
        assert "sh is not profiled" in refusal("dump", process.pid)
