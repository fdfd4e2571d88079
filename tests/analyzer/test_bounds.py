"""A small file cannot make a huge output, and no name can reorder the text around it."""

import gzip
import json
import re
import resource
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.command import answer, by_function, field, heapprof, made_up_profile, refusal

MIB = 1 << 20
LONG = b"start_" + b"a" * MIB + b"_end"
DEPTH = 16_000
VERBS = [["flame"], ["flame", "--folded"], ["report", "--depth", "0"], ["top"], ["top", "--json"],
         ["leaks", "--depth", "0", "-n", "0"], ["leaks", "--json"], ["list", "."],
         ["churn", "--json"], ["churn", "--depth", "0", "-n", "0"], ["diff", "big.pb.gz"],
         ["check", "--max-inuse", "1G", "--json"]]


def heap_profile(names, stacks, comments=()):
    """Each stack is a list of (index of a name, line). The name is also its file and library."""
    texts = [b"", b"alloc_objects", b"count", b"inuse_space", b"bytes", *names]
    places = {place: number for number, place
              in enumerate(dict.fromkeys(place for stack in stacks for place in stack), 1)}
    parts = [field(1, field(1, 1) + field(2, 2)), field(1, field(1, 3) + field(2, 4))]
    parts += [field(2, b"".join(field(1, places[place]) for place in stack) + field(2, 1)
                    + field(2, 1000)) for stack in stacks]
    parts += [field(4, field(1, number) + field(2, name + 1)
                    + field(4, field(1, name + 1) + field(2, line)))
              for (name, line), number in places.items()]
    for name in range(len(names)):
        parts += [field(3, field(1, name + 1) + field(5, name + 5)),
                  field(5, field(1, name + 1) + field(2, name + 5) + field(4, name + 5))]
    parts += [field(13, name + 5) for name in comments] + [field(6, text) for text in texts]
    Path("big.pb.gz").write_bytes(gzip.compress(b"".join(parts), 1))
    return "big.pb.gz"


def limit_resources():
    for kind, most in [(resource.RLIMIT_FSIZE, 64 * MIB), (resource.RLIMIT_AS, 256 * MIB),
                       (resource.RLIMIT_CPU, 20)]:
        resource.setrlimit(kind, (most, most))


def bounded_output(*arguments):
    with open("output", "w") as output:
        heapprof(*arguments, popen={"stdout": output, "preexec_fn": limit_resources})
    return Path("output").read_text()


@pytest.mark.parametrize("verb", VERBS, ids=" ".join)
def test_a_huge_name_in_every_frame_of_a_deep_stack_gives_a_small_output(verb):
    path = heap_profile([LONG], [[(0, line) for line in range(1, DEPTH)]], comments=[0] * DEPTH)
    text = bounded_output(*verb, path)
    assert len(text) < 17 * MIB
    assert verb[0] == "diff" or re.search(r"start_a+\[\d+ bytes cut, hash \w+\]a+_end", text)


@pytest.mark.parametrize("verb", [["flame"], ["flame", "--folded"], ["report", "--depth", "0"],
                                  ["leaks", "--json"], ["leaks", "--depth", "0", "-n", "0"]],
                         ids=" ".join)
def test_many_deep_stacks_of_long_names_are_cut_and_say_so(verb):
    names = [b"%d" % number + b"x" * 4000 for number in range(100)]
    path = heap_profile(names, [[(number, 1)] * 400 for number in range(100)])
    text = bounded_output(*verb, path)
    assert ("Cut to fit" if verb == ["flame"] else " frames cut]") in text
    if verb == ["flame"]:
        titles = ElementTree.fromstring(text).iter("{http://www.w3.org/2000/svg}title")
        assert [title.text for title in titles][1] == "all: 97.7 KiB (100.0%)"


def test_stacks_that_are_cut_keep_their_ends_their_values_and_stay_apart():
    filler = [b"f" * 1000] * 1000
    made_up_profile("big.pb.gz", {(b"leaf", *filler, middle, *filler, b"main"): value
                                  for middle, value in [(b"one", 100), (b"other", 20)]})
    result = heapprof("flame", "--folded", "big.pb.gz")
    lines = dict(line.rsplit(" ", 1) for line in result.stdout.splitlines())
    assert sorted(lines.values()) == ["100", "20"] and "lost frames" in result.stderr
    for line in lines:
        frames = line.split(";")
        assert (frames[0], frames[-1]) == ("main", "leaf")
        assert len(frames) - 1 + int(re.search(r";\[(\d+) frames cut\]", line)[1]) == 2003
    stack = answer("leaks", "big.pb.gz")["sites"][0]["stack"]
    assert (stack[0]["function"], stack[-1]["function"]) == ("leaf", "main")
    assert sum(frame.get("frames_cut", 1) for frame in stack) == 2003


def test_names_that_differ_only_where_they_are_cut_stay_apart_and_can_be_filtered():
    end = "宽".encode() * 5000
    made_up_profile("big.pb.gz", {(end + middle + end, b"main"): value
                                  for middle, value in [(b"one", 100), (b"two", 20)]})
    flat = by_function("top", "flat", "big.pb.gz")
    assert sorted(flat.values()) == [0, 20, 100]
    assert all(len(name) < 500 and "\\" not in name for name in flat)
    assert answer("top", "--focus", "two", "big.pb.gz")["total"] == 20


def test_a_message_with_a_huge_name_in_it_keeps_its_end():
    made_up_profile("big.pb.gz", {(b"main",): 1}, sample_type=LONG)
    line = refusal("top", "--sample-index", "x" * 10_000, "big.pb.gz")
    assert len(line) < 1000 and "bytes cut" in line and line.endswith("_end")


STEERING = "".join(
    character for character in map(chr, range(0x80, 0x10000))
    if unicodedata.bidirectional(character) in "LRE RLE LRO RLO PDF LRI RLI FSI PDI B".split()
    or unicodedata.category(character) in ("Zl", "Zp")) + "\u200b\u200e\u200f\u061c\ufeff\U000e0041"
SPELT = "".join(f"\\x{byte:02x}" for byte in STEERING.encode())


@pytest.mark.parametrize("verb", VERBS, ids=" ".join)
def test_characters_that_reorder_or_hide_text_are_spelt_out(verb):
    path = heap_profile([f"שלום é{STEERING}".encode()], [[(0, 1)]], comments=[0])
    text = heapprof(*verb, path).stdout
    text = json.dumps(json.loads(text), ensure_ascii=False) if "--json" in verb else text
    assert not set(text) & set(STEERING)
    assert verb[0] == "diff" or f"שלום é{SPELT}" in text.replace("\\\\", "\\")


def test_they_are_spelt_out_in_errors_warnings_and_source_lines_too():
    assert SPELT in refusal("top", f"missing{STEERING}")
    Path("main").write_text("\n" * 6 + f"/*{STEERING[1:]}*/\n")
    made_up_profile("one.pb.gz", {(b"main",): 1}, comment=f"heapprof: {STEERING}".encode())
    result = heapprof("list", "main", "one.pb.gz")
    assert SPELT in result.stderr and "\\xe2\\x80\\xae" in result.stdout
    assert not set(result.stdout + result.stderr) & set(STEERING)
