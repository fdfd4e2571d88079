"""A frame in code that several functions share says so, and one with mere aliases does not."""

import os
from pathlib import Path

import pytest
from support.build import FLAGS, PROGRAMS
from support.command import by_function, heapprof
from support.pprof import pprof, top
from support.process import run, run_plain

FOLDED = "make_fig (or 2 others with the same code)"
GOLD = "gcc -fno-ipa-icf -fuse-ld=gold -Wl,--icf=all"
LLD = "clang -fuse-ld=lld -Wl,--icf=all"


def build(command, source="folded.c"):
    Path("versions").write_text("VERSION_1 {};")
    run_plain(*command.split(), *FLAGS, "-ffunction-sections", "-Wl,--build-id", "-rdynamic",
              "-Wl,--version-script=versions", "-o", "app", PROGRAMS / source)


def bytes_by_function(*options):
    return {name: size for name, size in by_function("top", "flat", *options).items() if size}


@pytest.mark.parametrize("command", [
    GOLD, LLD, f"{LLD} -gsplit-dwarf", "gcc -fipa-icf -DLINKAGE=static",
    "gcc -fno-ipa-icf -fuse-ld=mold -Wl,--icf=all -DFOR_MOLD"])
def test_folded_functions_are_counted_and_aliases_are_not(command):
    build(command)
    run("./app", rate=1)
    expected = {FOLDED: 7000, "copy": 100, "grow": 10}
    assert bytes_by_function() == expected
    bare = bytes_by_function("--no-symbolize")
    assert (bare[FOLDED], bare["copy"]) == (7000, 100)
    heapprof("symbolize")
    os.remove("app")
    assert bytes_by_function() == expected


def test_nothing_is_called_folded_where_nothing_was():
    build("gcc -fno-ipa-icf")
    run("./app", rate=1)
    assert bytes_by_function("--no-symbolize") == {
        "make_fig": 1000, "make_pear": 2000, "make_apple": 4000, "copy": 100, "grow": 10}


def test_folding_is_seen_in_a_debug_file_that_comes_later():
    build(LLD)
    os.mkdir("hidden")
    run_plain("objcopy", "--only-keep-debug", "app", "hidden/app.debug")
    run_plain("strip", "app")
    run("./app", rate=1)
    assert bytes_by_function("--debug-dir", "hidden") == {FOLDED: 7000, "copy": 100, "grow": 10}


def test_constructors_are_not_folded_and_pprof_demangles_what_is():
    build("g++ -fno-ipa-icf -fuse-ld=lld -Wl,--icf=all", "folded_methods.cc")
    run("./app", rate=1)
    found = bytes_by_function("--no-symbolize")
    assert (found["Shop::buy (or 1 other with the same code)"], found["Shop::Shop"]) == (3000, 100)
    assert top("heap.pb.gz")["Shop::buy"] == 3000
    marked = [line for line in pprof("-raw", "heap.pb.gz").splitlines() if "[F]" in line]
    assert len(marked) == 1 and "Shop::buy" in marked[0]
