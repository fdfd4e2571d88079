"""`heapprof cpu` and `threads`, as root, as another user, and where perf events are refused."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support.attaching import read_until_ready
from support.build import RELEASED_LIBRARY, program
from support.command import COMMAND
from support.process import run_plain, started, wait_until
from support.profile import Profile
from support.system_calls import numbers_of

WAYS = ["as we are", "unprivileged", "refused"]
# The kernel gives each user only so much memory for perf events, so each worker is another user.
NOBODY = ["setpriv", f"--reuid={50000 + os.getpid() % 10000}", "--regid=65534", "--clear-groups",
          "env"]


def filtered(action="refuse_and_run", call="perf_event_open"):
    """The words that run a command under a seccomp filter on one system call."""
    sandbox = shutil.copy(program("sandbox.c"), ".")
    return [sandbox, action, *numbers_of([call]), "--", "/usr/bin/env"]


class Way:
    """Runs the command and the programs as one user, in a directory that the user can reach."""

    def __init__(self, name):
        self.user = NOBODY if name != "as we are" and os.geteuid() == 0 else []
        self.is_refused = name == "refused"
        self.samples_kernel = name == "as we are" and os.geteuid() == 0
        shutil.copy(RELEASED_LIBRARY, ".")
        self.command = [*self.user, *(filtered() if self.is_refused else []),
                        shutil.copy(COMMAND, ".")]

    def program(self, *flags):
        return shutil.copy(program("spending.c", *flags), ".")

    def heapprof(self, *arguments, **options):
        return run_plain(*self.command, *arguments, **options)

    def record(self, *arguments, **options):
        """The profile has `truth` from the program's output, and the command's `summary`."""
        result = self.heapprof("cpu", *arguments, **options)
        profile = Profile("cpu.pb.gz")
        profile.truth, profile.summary = figures(result.stdout), result.stderr
        return profile

    @contextlib.contextmanager
    def every_kind(self, idle=3, *flags):
        with started(*self.user, self.program(*flags), "every_kind", idle, preload=()) as process:
            read_until_ready(process)
            wait_until(lambda: states_of(process.pid).count("S") == idle + 5)
            yield process


@contextlib.contextmanager
def sampling(way, pid):
    """What it yields has the command's JSON once the block has ended."""
    summary = {}
    with started(*way.command, "cpu", pid, "--json", preload=()) as command:
        assert any("until Ctrl-C" in line for line in command.stderr)
        yield summary
        command.send_signal(signal.SIGINT)
        summary.update(json.loads(command.communicate()[0]))


def on_one_cpu():
    return ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


def stolen_time():
    """What a hypervisor and interrupts have taken from all CPUs so far."""
    ticks = Path("/proc/stat").read_text().split()[6:9]
    return sum(map(int, ticks)) * 10**9 // os.sysconf("SC_CLK_TCK")


def states_of(pid):
    return [path.read_text().rpartition(") ")[2][0]
            for path in Path(f"/proc/{pid}/task").glob("*/stat")]


def figures(output):
    pairs = (line.split() for line in output.splitlines())
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].isdigit()}


@contextlib.contextmanager
def in_public_directory(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        monkeypatch.chdir(directory)
        yield


def ways(*names):
    return pytest.mark.parametrize("way", names or WAYS, indirect=True)


def share_of_whole_stacks(profile):
    rows = [row for row in profile.rows if len(row.frames) > 1]
    cut = [row for row in rows if row.frames[-1].function in ("[truncated]", "[incomplete]")]
    return 1 - sum(row.values["samples"] for row in cut) / sum(
        row.values["samples"] for row in rows)
