"""What an allocator does when it is asked for its gauges in the clone never reaches the process."""

import contextlib
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, answer
from support.footprint import MIB, large
from support.pausing import has_children, threads_of
from support.process import started, wait_until


@contextlib.contextmanager
def unruly(deed):
    with large("when_asked", deed, path=program("unruly_allocator.c", "-rdynamic"),
               preload=()) as process:
        yield process
        wait_until(lambda: len(threads_of(process.pid)) == 1 and not has_children(process.pid),
                   time_limit=20)
        assert process.communicate(timeout=60)[1] == "" and process.returncode == 0


@pytest.mark.parametrize("deed, allocated", [
    ("map", MIB), ("share", None), ("create", None), ("spin", None)])
def test_the_clone_may_use_only_private_memory_and_a_little_time(deed, allocated):
    with unruly(deed) as process:
        assert answer("memory", process.pid)["allocator"].get("allocated") == allocated


def test_the_clone_ends_if_the_command_is_killed_during_a_call():
    def clone_has_spun():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            clones = "".join((each / "children").read_text() for each in threads_of(process.pid))
            # The fourteenth field counts the ticks that it has run for.
            return any(int(Path(f"/proc/{pid}/stat").read_text().split()[13]) > 2
                       for pid in clones.split())

    with unruly("spin") as process:
        with started(COMMAND, "memory", process.pid, preload=()) as command:
            wait_until(lambda: clone_has_spun() or command.poll() is not None)
            command.kill()
