"""`heapprof run`, and the places that it runs in."""

import os
from pathlib import Path

from support.command import COMMAND
from support.process import numbered_dumps, started
from support.profile import Profile

# These are what `sprawl` in daemons.c keeps.
SPRAWLED_BLOCKS = 40960

FILE_SYSTEMS = {
    "overlayfs": "mkdir layers; mount -t tmpfs none layers; cd layers; mkdir low up work; "
                 "mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none ../place; cd ..",
    "tmpfs": "mount -t tmpfs none place",
    "ramfs": "mount -t ramfs none place",
    "full": "mount -t tmpfs -o size=4k,nr_inodes=2 none place; head -c 4096 /dev/zero > place/x",
    "read-only": "mount -t tmpfs -o ro none place",
    "missing": "rmdir place",
}


def running(*arguments, within=(), **options):
    return started(*within, COMMAND, "run", *arguments, preload=(), **options)


def after(script):
    """The words that run a command after these lines of shell."""
    return ["bash", "-ec", f'{script}; exec "$@"', "bash"]


def with_place(file_system):
    """The words that run a command with the directory `place`, which is also its TMPDIR, on that
    file system. They need a mount namespace."""
    os.mkdir("place")
    # The directory's usual name may be too long for a socket.
    return after(f"{FILE_SYSTEMS[file_system]}; export TMPDIR=/proc/$$/cwd/place")


def profiles():
    return [Profile(path) for path in numbered_dumps()]


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
