"""Where the product is, and test programs compiled on demand."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

from support.machine import ARM_FLAGS, ARM_TOOLS, EMULATED

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
ARM_BUILD = BUILD / "aarch64"
TARGET_BUILD = ARM_BUILD if EMULATED else BUILD
# What does not depend on how the product was built is kept here, for all its builds to share.
SHARED_BUILD = ARM_BUILD if EMULATED else Path(os.environ.get("SHARED_BUILD", BUILD))
GO_CACHE = SHARED_BUILD / "go-cache"
# Tests preload a library that asserts its invariants, unless they are run on another build.
LIBRARY_BUILD = ARM_BUILD if EMULATED else Path(os.environ.get("LIBRARY_BUILD", BUILD / "checked"))
LIBRARY = LIBRARY_BUILD / "libheapprof.so"
RELEASED_LIBRARY = BUILD / "libheapprof.so"
PROGRAMS = ROOT / "tests" / "programs"
DATA = ROOT / "tests" / "data"

# Like real programs, ours are optimised and have no frame pointers. Every call is left in place.
FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-builtin", "-fno-optimize-sibling-calls",
         "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/include"]


def compile_to(output, source, *flags):
    compiler = ["g++", "-std=c++17"] if source.endswith(".cc") else ["gcc", "-std=gnu11"]
    if EMULATED:
        compiler = [ARM_TOOLS + compiler[0], compiler[1], *ARM_FLAGS]
    subprocess.run([*compiler, *FLAGS, "-o", output, PROGRAMS / source, *flags, "-ldl"],
                   check=True)
    return Path(output).resolve()


def program(source, *flags):
    """The path of tests/programs/SOURCE, built with these flags."""
    inputs = [PROGRAMS / source, *sorted(PROGRAMS.glob("*.h")), ROOT / "include" / "heapprof.h"]
    digest = hashlib.sha1(repr((FLAGS, flags)).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    name = Path(source).stem + (".so" if "-shared" in flags else "")
    output = SHARED_BUILD / "programs" / digest.hexdigest()[:12] / name
    output.parent.mkdir(parents=True, exist_ok=True)
    # A second build would have another build id, and replace the file under whoever runs it.
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            compile_to(f"{output}.partial", source, *flags).rename(output)
    return output


def shared_library(source, *flags):
    return program(source, "-shared", "-fPIC", *flags)


def version1_library():
    """The library that wrote version 1 of the ledger. Without optimisation it builds quickly."""
    folder = SHARED_BUILD / "version1"
    library = folder / "build" / "libheapprof.so"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            subprocess.run(["tar", "-xmf", DATA / "version1-library.tar.gz", "--no-same-owner"],
                           cwd=folder, check=True)
            subprocess.run(["make", "--silent", "CFLAGS=-O0", "ACROSS_FILES=",
                            "build/libheapprof.so"], cwd=folder, check=True,
                           env={"PATH": os.environ["PATH"]})
    return library


def system_library(name):
    found = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    assert os.path.isabs(found), f"{name} is not installed: run make deps"
    return Path(os.path.abspath(found))
