"""A program sees the dump signal as it would unprofiled, and its default action is a dump."""

import signal
import sys

import pytest
from support.build import program
from support.hazard import compare, unharmed
from support.process import dump_by_signal, numbered_dumps, started
from support.profile import Profile

SETTERS = ["sigaction", "signal", "bsd_signal", "ssignal", "sysv_signal", "__sysv_signal", "sigset"]
IGNORING = {"preexec_fn": lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN)}


def dumps_by_signal():
    return [Profile(path).facts["reason"] for path in numbered_dumps()].count("signal")


def answers_the_signal(*command, **options):
    """The command says a line when it is ready, and ends when its input does."""
    with started(*command, **options) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        assert dump_by_signal(process.pid).facts["reason"] == "signal"
        process.communicate("\n")
        assert process.returncode == 0
    return line


@pytest.mark.parametrize("setter", [*SETTERS, "signal libc.so.6"])
def test_each_way_to_set_it_sees_the_default_and_can_bring_dumps_back(setter):
    profile = unharmed(program("dispositions.c"), "set_and_restore", *setter.split())
    assert profile.stdout.splitlines()[1].startswith("was default, is own")
    assert dumps_by_signal() == 2


def test_a_signal_that_was_ignored_at_the_start_dumps_once_it_is_set_to_the_default():
    profile = unharmed(program("dispositions.c"), "set_and_restore", "signal", popen=IGNORING)
    assert profile.stdout.splitlines()[1].startswith("was ignored")
    assert dumps_by_signal() == 1


@pytest.mark.parametrize("by_kill", [0, 1])
def test_a_handler_that_restores_the_default_to_die_of_its_signal_dies(by_kill):
    result, _ = compare(program("dispositions.c"), "die_after_cleaning_up", by_kill,
                        status=-signal.SIGUSR2)
    assert result.stdout == "cleaned up\n"


def test_a_program_that_resets_every_signal_still_dumps():
    answers_the_signal(program("dispositions.c"), "reset_all_and_wait")


def test_a_vfork_childs_reset_does_not_show_in_its_parent():
    unharmed(program("dispositions.c"), "reset_in_vfork_child")
    assert dumps_by_signal() == 1


def test_errors_and_holding_are_as_unprofiled():
    assert "was held, is default" in unharmed(program("dispositions.c"), "make_bad_calls").stdout


def test_python_can_put_back_the_handler_that_it_found():
    script = """
from signal import *
old = signal(SIGUSR2, print)
signal(SIGUSR2, old)
print(old is SIG_DFL, getsignal(SIGUSR2) is SIG_DFL, flush=True)
input()
"""
    assert answers_the_signal(sys.executable, "-c", script) == "True True\n"


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_a_shell_dumps_again_once_its_trap_is_removed(shell):
    script = "trap 'echo trapped' USR2; trap - USR2; echo ready; read line"
    assert answers_the_signal(shell, "-c", script) == "ready\n"
