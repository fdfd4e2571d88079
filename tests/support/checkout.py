"""The project as a user gets it, away from this checkout."""

import os
from pathlib import Path

import pytest
from support.build import ROOT
from support.process import run_plain

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "safe.directory=*",
       "-c", "commit.gpgsign=false"]


def clone():
    """Commits the files as they now stand to a scratch repository, and clones that."""
    origin = Path("origin.git").absolute()
    run_plain(*GIT, "init", "--bare", origin)
    for words in ["add", "--all"], ["commit", "--no-verify", "-m", "Everything"]:
        run_plain(*GIT, f"--git-dir={origin}", f"--work-tree={ROOT}", "-C", ROOT, *words)
    run_plain(*GIT, "clone", origin.as_uri(), "clone")
    return Path("clone").absolute()


def make(folder, *words, **options):
    return run_plain("env", "-u", "BUILD", "make", f"-j{os.cpu_count()}", "-C", folder, *words,
                     time_limit=300, **options)


def on_scratch_system(script):
    """Runs a shell script as root, and throws away what it does to /usr, /etc and /var."""
    Path("layers").mkdir(exist_ok=True)
    words = ["unshare", "--mount", "bash", "-euc"]
    prepare = """mount -t tmpfs none layers
        for top in usr etc var; do
            mkdir layers/$top layers/$top.work
            mount -t overlay none /$top \
                -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work
        done
        """
    attempt = run_plain(*words, prepare, status=None)
    if attempt.returncode != 0:
        pytest.skip(f"needs root and overlay mounts, which the kernel refuses: {attempt.stderr}")
    return run_plain(*words, prepare + script, time_limit=300)
