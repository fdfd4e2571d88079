"""Files as people have them, and files that are no good."""

import gzip
import os
import random
import re
import resource
import zlib
from pathlib import Path

import pytest
from support.build import program
from support.command import by_function, field, heapprof, made_up_profile, refusal
from support.process import run, run_plain

FOLDED = "main;parse;grow table 30\nmain;parse 10\nmain;parse;grow table 5\n"


@pytest.mark.parametrize("content", [
    FOLDED.encode(), FOLDED.replace("\n", "\r\n").encode("utf-8-sig"), FOLDED.encode("utf-16"),
    FOLDED.replace("\n", "\r").encode(), FOLDED.strip().encode(), gzip.compress(FOLDED.encode()),
    b"\n# a note\n  main ; parse;grow table \t 35.0  \n\n\tmain;parse;\t10\xc2\xa0\n"],
    ids=range(7))
def test_folded_stacks_are_read_however_they_were_saved(content):
    Path("stacks").write_bytes(content)
    assert by_function("top", "cum", "stacks") == {"grow table": 35, "parse": 45, "main": 45}


def test_folded_stacks_come_back_merged_and_sorted():
    assert heapprof("flame", "--folded", "-", stdin=FOLDED).stdout == (
        "main;parse 10\nmain;parse;grow table 35\n")
    Path("old").write_text("main;gone 4\nmain;parse 1\n")
    assert heapprof("flame", "--folded", "--base", "old", "-", stdin=FOLDED).stdout == (
        "main;gone 4 0\nmain;parse 1 10\nmain;parse;grow table 0 35\n")


@pytest.mark.full
@pytest.mark.parametrize("options, notes", [
    ([], {"main": "100.00%", "parse": "100.00%", "grow table": "77.78%"}),
    (["--base", "old"], {"parse": "100.00%; +20.00%", "grow table": "77.78%; +77.78%"})])
def test_flamegraph_pl_reads_our_folded_stacks(options, notes):
    Path("old").write_text("main;gone 4\nmain;parse 1\n")
    folded = heapprof("flame", "--folded", *options, "-", stdin=FOLDED).stdout
    drawn = run_plain("perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", stdin=folded)
    titles = dict(re.findall(r"<title>(.*?) \(\d+ samples, (.*?)\)</title>", drawn.stdout))
    assert drawn.stderr == "" and {name: titles[name] for name in notes} == notes


HEADER = field(1, field(1, 1) + field(2, 1)) + field(6, b"") + field(6, b"bytes")


@pytest.mark.parametrize("content, cause", [
    (b"", "is empty"), (b"\n \n", "no stacks"), (b"Dear reader,\n", "line 1 is not a folded"),
    (b"a;b 1\na;b 1,000\n", "line 2"), (b"a;b -1\n", "line 1"), (b"\x7fELF\2\1\1\0", "a program"),
    (b"<!doctype html>", "HTML"), (b"heap_v2/524288\n", "truncated"),
    (b"--- symbol\nbinary=app\n", "jeprof --raw"),
    (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a pprof profile"),
    (gzip.compress(HEADER)[:-5], "truncated"), (gzip.compress(HEADER) + b"junk", "stray bytes"),
    (gzip.compress(HEADER)[:-8] + bytes(8), "damaged gzip"),
    (HEADER + field(2, field(1, 9) + field(2, 1)), "no location 9"),
    (HEADER + field(2, field(2, 1) * 2), "2 values for 1"),
    (HEADER + field(5, field(1, 1) + field(2, 99)), "no string 99"),
    (HEADER + field(4, field(1, 1) + field(2, 5)), "no mapping 5"),
    (HEADER + field(4, field(1, 1)) * 2, "not free"), (HEADER + field(2, b"\xff"), "Sample entry")],
    ids=range(19))
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(content, cause):
    Path("bad file").write_bytes(content)
    line = refusal("top", "bad file")
    assert line.startswith("heapprof: bad file: ") and cause in line


@pytest.mark.parametrize("verb", [["top"], ["list", "x"], ["leaks"], ["churn"], ["diff", "."],
                                  ["flame"], ["report"], ["symbolize"],
                                  ["check", "--max-inuse=1"]], ids=lambda words: words[0])
def test_every_verb_names_a_file_that_it_cannot_read(verb):
    os.mkdir("folder")
    assert "Is a directory" in refusal(*verb, "folder")
    if verb[0] != "diff":
        assert refusal(*verb) == "heapprof: heap.pb.gz: No such file or directory"


def test_a_profile_that_is_cut_or_changed_never_crashes_a_verb():
    run(program("planted.c", "-rdynamic"), "wrapped_leaks", rate=1)
    whole = Path("heap.pb.gz").read_bytes()
    packed, chance = gzip.decompress(whole), random.Random(1)
    for _ in range(40):
        Path("cut").write_bytes(whole[:chance.randrange(2, len(whole))])
        assert "cut: truncated" in refusal("top", "cut")
        changed = bytearray(packed)
        changed[chance.randrange(len(changed))] = chance.randrange(256)
        Path("changed").write_bytes(changed)
        assert heapprof("report", "changed", status=None).returncode in (0, 2)


def bomb(piece, count, head=HEADER):
    packer = zlib.compressobj(1, wbits=31)
    block = piece * (2**20 // len(piece))
    return b"".join([packer.compress(head), *(packer.compress(block) for _ in range(count)),
                     packer.flush()])


LONG_LOCATION = field(4, field(1, 1) + field(4, b"") * 10_000)


@pytest.mark.parametrize("make, cause", [
    (lambda: bomb(b"\0", 600), "limit of 512 MiB"),
    (lambda: bomb(field(2, b""), 100), "more samples than the limit"),
    (lambda: bomb(b"a;", 20, b"") + gzip.compress(b"a 1"), "frames in a stack"),
    (lambda: bomb(field(2, field(1, 1) + field(2, 1)), 1, HEADER + LONG_LOCATION), "more frames"),
    (lambda: HEADER + field(2, field(3, b"") * 3 * 10**6), "limit of 4 MiB")],
    ids=["inflated", "samples", "depth", "inlined", "entry"])
def test_a_bomb_is_refused_in_bounded_memory(make, cause):
    Path("bomb").write_bytes(make())
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))}
    assert cause in refusal("top", "bomb", popen=limit)


def test_a_symbol_that_would_demangle_without_end_stays_as_it_is():
    symbol = "_Z1fI1AIiE" + "".join(f"S0_IS{i}_S{i}_E" for i in "123456789ABCDEFGHIJKLMNOPQRSTUVW")
    symbol += "Evv"
    assert by_function("top", "flat", made_up_profile("p", {(symbol.encode(),): 1})) == {symbol: 1}


def test_a_loss_in_the_profile_is_passed_on():
    run(program("behaviour.c", "-lm"), "outgrow_the_ledger", 100, rate=1, max_memory="128K")
    assert "HEAPPROF_MAX_MEMORY" in heapprof("top").stderr
