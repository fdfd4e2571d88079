"""Signals, cancellation and threads."""

from pathlib import Path

import pytest
from support.build import program
from support.expected import CERTAIN
from support.hazard import compare, in_namespaces, unharmed, with_early_library
from support.process import numbered_dumps
from support.profile import Profile


def reasons():
    return [Profile(path).facts["reason"] for path in numbered_dumps()]


def test_a_dump_follows_the_last_of_hundreds_of_signals_and_read_restarts(rate):
    profile = unharmed(program("signals.c"), "signal_storm", rate=rate, at_exit=0)
    assert profile.flat("inuse_space")["held"] == 6 * CERTAIN
    assert set(reasons()) == {"signal"}
    assert not list(Path().glob(".*"))


def test_a_handler_that_was_set_before_ours_wins(rate):
    profile = unharmed(with_early_library(), "raise_usr2", env={"FIRST": "signal"}, rate=rate)
    assert (profile.stdout, reasons()) == ("1\n", ["exit"])


def test_a_handler_that_is_set_after_ours_wins(rate):
    profile = unharmed(program("signals.c"), "own_handler", rate=rate)
    assert (profile.stdout, reasons()) == ("1\n", ["exit"])


def test_a_user_namespace_can_be_entered_since_we_start_no_thread(rate):
    in_namespaces()
    assert unharmed(program("signals.c"), "new_user_namespace", rate=rate).stdout == "0\n"


def test_the_process_ends_with_its_last_thread(rate):
    profile = unharmed(program("signals.c"), "main_leaves_first", rate=rate)
    assert profile.flat("inuse_space")["held"] == CERTAIN


def test_sigwait_gets_the_signals_that_the_host_blocks(rate):
    assert unharmed(program("signals.c"), "wait_for_signals", rate=rate).stdout == "12\n13\n"
    assert reasons() == ["exit"]


def test_neither_malloc_nor_a_dump_is_a_cancellation_point(rate):
    unharmed(program("signals.c"), "cancel_is_deferred", rate=rate)
    assert Profile("meanwhile.pb.gz").counts("held") == (2, 2 * CERTAIN, 1, CERTAIN)


def test_a_thread_cancelled_during_a_dump_does_not_stop_later_dumps(rate):
    profile = unharmed(program("signals.c"), "cancel_during_dump", rate=rate, at_exit=0)
    assert profile.flat("inuse_space")["held"] == CERTAIN
    assert not list(Path().glob(".*"))


def test_a_handler_may_allocate_and_unwind_in_the_middle_of_a_sample(rate):
    profile = unharmed(program("signals.c"), "handler_allocates_and_unwinds", rate=rate)
    rounds, handled = map(int, Path("counts").read_text().split())
    assert profile.counts("interrupted") == (rounds, rounds * CERTAIN, 0, 0)
    # The handler's block is missed if it comes in the few instructions before a gap is drawn.
    assert 0.8 * handled < profile.flat("alloc_objects")["in_handler"] <= handled
    assert profile.flat("inuse_space")["in_handler"] == 0
    assert profile.losses == {}
    assert not [row for row in profile.rows for frame in row.frames if "heapprof" in frame.module]


@pytest.mark.parametrize("call", ["free", "realloc", "stats"])
def test_a_child_that_a_handler_forks_may_return_into_the_middle_of_our_work(call, rate):
    compare(program("signals.c"), "handler_forks", call, rate=rate, at_exit=0, growth="1G")
