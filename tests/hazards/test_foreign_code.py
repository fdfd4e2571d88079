"""Stacks through code that a C compiler and a linker did not make by themselves."""

import glob
import os

import pytest
from support.build import PROGRAMS, program
from support.hazard import plugin, unharmed
from support.command import by_function
from support.process import profile_of, run_plain


def test_a_library_that_bolt_rewrote_keeps_its_names_and_its_callers(rate):
    bolts = glob.glob("/usr/lib/llvm-*/bin/llvm-bolt")
    assert bolts, "llvm-bolt is not installed: run make deps"
    run_plain(max(bolts), plugin("in_plugin", "-Wl,--emit-relocs"), "-o", "bolted.so")
    assert "starting at offset 64\n" not in run_plain("readelf", "-l", "bolted.so").stdout
    profile = unharmed(program("loader.c"), "leak_in_each_and_unload",
                       os.path.abspath("bolted.so"), rate=rate)
    assert profile.stack("in_plugin")[:4] == (
        "in_plugin", "plugin_allocate", "leak_in_each_and_unload", "main")


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    path = tmp_path_factory.mktemp("cgo") / "app"
    run_plain("go", "build", "-o", path, PROGRAMS / "cgo.go", env={"CGO_ENABLED": "1"})
    return path


def test_a_cgo_call_names_its_go_callers_unless_their_stack_has_moved(go_program):
    stacks = {row.values["inuse_space"]: [frame.function for frame in row.frames]
              for row in profile_of(go_program, rate=1).rows}
    assert stacks[1000][-4:] == ["main._Cfunc_CString", "main.copyName", "main.main",
                                 "runtime.main"]
    assert "main.copyInGoroutine" in stacks[2000] and not stacks[2000][-1].startswith("[")
    assert stacks[3000][-2].startswith("runtime.asmcgocall") and stacks[3000][-1] == "[cgo]"
    assert by_function("leaks", "live_bytes")["main.copyName"] == 1000
