"""A walk asks the kernel whether a page of a stack can be read, but not over and over."""

from pathlib import Path

import pytest
from support.build import LIBRARY, program
from support.process import run_plain
from support.profile import Profile


def page_checks(*arguments):
    run_plain("strace", "-f", "--seccomp-bpf", "-e", "trace=futex", "-o", "calls", "-E",
              f"LD_PRELOAD={LIBRARY}", "-E", "HEAPPROF_RATE=1", program("stacks.c"), *arguments)
    return Path("calls").read_text().count("FUTEX_WAIT_PRIVATE")


@pytest.mark.parametrize("in_thread", [0, 1], ids=["main", "thread"])
@pytest.mark.parametrize("failing, later", [(2, 10), (10, 10), (200, 200)],
                         ids=["deeper", "as deep", "truncated"])
def test_the_walks_after_a_failed_one_make_no_system_calls(failing, later, in_thread):
    few, many = (page_checks("after_a_failed_walk", failing, later, walks, in_thread)
                 for walks in [2, 100])
    # Where the stack begins in its page changes from run to run.
    assert few > 0 and abs(many - few) < 20
    profile = Profile("heap.pb.gz")
    assert (profile.flat("alloc_objects")["leaf"],
            profile.cum("alloc_objects")["[incomplete]"]) == (101, 1)


def test_the_memory_between_a_signal_stack_and_the_threads_is_not_checked_in_every_walk():
    pages_between, walks = 1000, 200
    checks = page_checks("on_a_signal_stack_far_below", walks)
    assert pages_between < checks < 3 * pages_between + 10 * walks
