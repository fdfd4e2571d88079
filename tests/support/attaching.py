"""`heapprof attach`, on programs that were started without the library."""

import contextlib
import re
import signal
from pathlib import Path

from support.build import LIBRARY_BUILD
from support.process import run, started
from support.profile import Profile

# This copy of the command has the library with assertions beside it.
ATTACH = [LIBRARY_BUILD / "heapprof", "attach"]
EARLIER = "heapprof: blocks from before the attachment are not in the profile."


def attach(*arguments, within=(), **options):
    return run(*within, *ATTACH, *arguments, **{"preload": (), **options})


@contextlib.contextmanager
def attached(pid, *arguments, status=0, **settings):
    """Ctrl-C comes at the end of the block. The command then has `output` and `errors`."""
    with started(*ATTACH, pid, *arguments, preload=(), **settings) as command:
        command.errors = ""
        while "until Ctrl-C" not in command.errors:
            line = command.stderr.readline()
            assert line, command.errors
            command.errors += line
        yield command
        command.send_signal(signal.SIGINT)
        command.output, errors = command.communicate(timeout=60)
        command.errors += errors
        assert command.returncode == status, command.errors


def go_on(process):
    """Returns what the program prints up to its next pause."""
    print(file=process.stdin, flush=True)
    return read_until_ready(process)


def read_until_ready(process):
    lines = ""
    while (line := process.stdout.readline()) != "ready\n":
        assert line, (process.wait(), process.stderr.read())
        lines += line
    return lines


@contextlib.contextmanager
def waiting(*command, preload=(), **options):
    """Yields the program at its first pause. It has to end well when its input does."""
    with started(*command, preload=preload, **options) as process:
        read_until_ready(process)
        yield process
        assert process.communicate(timeout=60)[1] == "" and process.returncode == 0


def profile_of_scenario(*command, rate=1, seed=None, env=None, **options):
    """Attaches for as long as the scenario runs. An attachment takes no seed."""
    with waiting(*command, env={"PAUSE_AROUND": "1", **(env or {})}, **options) as process:
        with attached(process.pid, "--rate", rate):
            printed = go_on(process)
    profile = Profile("heap.pb.gz")
    profile.stdout = printed
    return profile


def code_of(pid, *names):
    """The first bytes of libc's functions as they are in the process, and in the file."""
    start, path = re.search(r"(?m)^(\w+)-.* (\S*/libc\.so\.6)$",
                            Path(f"/proc/{pid}/maps").read_text()).groups()
    symbols = run("nm", "-D", path, preload=()).stdout
    offsets = [int(re.search(rf"(?m)^(\w+) . {name}@@", symbols)[1], 16) for name in names]
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(path, "rb") as file:
        return ([(memory.seek(int(start, 16) + at), memory.read(16))[1] for at in offsets],
                [(file.seek(at), file.read(16))[1] for at in offsets])


def has_hooks(pid):
    present, original = code_of(pid, "malloc", "free", "realloc", "mmap", "fork")
    return present != original
