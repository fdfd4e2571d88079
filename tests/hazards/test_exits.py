"""Threads that end the process at the same time."""

import itertools
import os

import pytest
from support.build import program
from support.expected import CERTAIN
from support.process import run
from support.profile import Profile


@pytest.mark.parametrize("first, second, others", [
    ("_exit", "_exit", 1), ("exit", "_exit", 1), ("_exit", "exit", 1), ("exit", "exit", 8),
    ("quick_exit", "quick_exit", 8)])
def test_the_dump_is_finished_wherever_the_first_thread_is_when_others_exit(first, second, others):
    # The first calls are tried one by one, since it is there that the thread takes on the dump.
    for nth in itertools.chain(range(1, 10), itertools.count(10, 9)):
        result = run(program("exits.c", "-rdynamic"), "end_together", first, second, others, nth)
        assert len(os.listdir()) == 2, f"stopped at call {nth}"
        assert Profile("heap.pb.gz").flat("inuse_space")["held"] == CERTAIN
        for name in os.listdir():
            os.remove(name)
        if result.stdout != "stopped\n":
            break
    assert nth > 20
