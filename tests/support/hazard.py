"""A profiled program must behave as it does unprofiled."""

import os
from pathlib import Path

import pytest
from support.build import LIBRARY, program, shared_library
from support.process import run, run_plain
from support.profile import Profile


def compare(*command, behind=(), ahead=(), library=LIBRARY, popen=None, **options):
    """Runs it both ways, the plain way in the directory `plain`. Returns the profiled result and
    the lines that the library added to stderr."""
    Path("plain").mkdir(exist_ok=True)
    options.setdefault("status", 0)
    plain = run(*command, preload=[*ahead, *behind], popen={"cwd": "plain", **(popen or {})},
                **options)
    result = run(*command, preload=[*ahead, library, *behind], popen=popen, **options)
    lines = (result.stderr or "").splitlines()
    ours = [line for line in lines if line.startswith("heapprof: ")]
    assert (result.returncode, result.stdout) == (plain.returncode, plain.stdout)
    assert [line for line in lines if line not in ours] == (plain.stderr or "").splitlines()
    return result, ours


def unharmed(*command, **options):
    """The profile of a run that equals the plain one, and in which the library says nothing."""
    result, messages = compare(*command, **options)
    assert messages == []
    profile = Profile("heap.pb.gz")
    profile.stdout = result.stdout
    return profile


def with_early_library():
    return program("with_early.c", str(shared_library("early.c")))


def plugin(name="in_plugin", *flags):
    return shared_library("plugin.c", f"-DNAME={name}", *flags)


def in_namespaces(*kinds):
    """The words that run a command as root of new namespaces."""
    words = ["unshare", "--map-root-user", *kinds]
    attempt = run_plain(*words, "true", status=None)
    if attempt.returncode != 0:
        pytest.skip(f"needs namespaces, which the kernel refuses: {attempt.stderr.strip()}")
    return words


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root: the kernel refuses setuid")
