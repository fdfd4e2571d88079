"""Scans of the programs of paused.c, with meddler.c between the command and the kernel."""

import contextlib
from pathlib import Path

from support.build import program, shared_library
from support.command import COMMAND
from support.process import run, started, wait_until
from support.profile import Profile
from support.running import status_of

WAYS = ["cloning", "copying"]
PTRACE_GETEVENTMSG = 0x4201


def meddling(**settings):
    """Options for run or started. The settings are those of meddler.c, as in step=3."""
    Path("steps").write_text("")
    return {"preload": [shared_library("meddler.c")],
            "env": {f"MEDDLE_{name.upper()}": str(value) for name, value in settings.items()}}


def scan(pid, /, *arguments, status=0, within=(), **settings):
    return run(*within, COMMAND, "scan", pid, *arguments, status=status, **meddling(**settings))


def scanning(pid, *arguments, **settings):
    return started(COMMAND, "scan", pid, *arguments, **meddling(**settings))


def noted(what):
    lines = map(str.split, Path("steps").read_text().splitlines())
    return [int(words[1]) for words in lines if words[0] == what]


def way_taken():
    return "cloning" if noted("step").count(PTRACE_GETEVENTMSG) >= 2 else "copying"


def facts():
    return Profile("scan.pb.gz").facts


def threads_of(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def states_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return {status_of(thread.name)["State"][0] for thread in threads_of(pid)}


def has_children(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return any((thread / "children").read_text() for thread in threads_of(pid))
    return True


@contextlib.contextmanager
def target(*arguments, is_ready=True, **options):
    """The program has to end well when its input does."""
    with started(program("paused.c"), *arguments, **options) as process:
        assert not is_ready or process.stdout.readline() == "ready\n"
        yield process
        assert process.communicate(timeout=60)[1] == "" and process.returncode == 0


class Busy:
    """The scenario `busy`, and the signals that it has been sent."""

    def __init__(self, process):
        self.process, self.pid, self.sent = process, process.pid, 0
        self.counts()
        self.threads = len(threads_of(self.pid))

    def counts(self):
        print(file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, (self.process.wait(), self.process.stderr.read())
        return dict(zip(["signals", "child_signals", "failed_polls"], map(int, line.split())))

    def check(self):
        """It is working, has had each signal once, and has nothing left of the scan."""
        self.sent += len(noted("signal"))
        Path("steps").write_text("")
        wait_until(lambda: len(threads_of(self.pid)) == self.threads and not has_children(self.pid),
                   time_limit=20)
        wait_until(lambda: self.counts()["signals"] >= self.sent, time_limit=20)
        counts = self.counts()
        assert (counts["signals"], counts["child_signals"]) == (self.sent, 0)
        return counts


@contextlib.contextmanager
def busy(way, role="reading"):
    with target("busy", way, role, is_ready=False) as process:
        yield Busy(process)
