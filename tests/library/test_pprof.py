"""The files are what go tool pprof and the scrapers expect."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.build import program
from support.pprof import pprof, top
from support.process import DEFAULT_RATE, TIME_LIMIT, profile_of, run, run_plain
from support.profile import LOSSES, fields, one

TYPES = {"alloc_objects": "count", "alloc_space": "bytes", "inuse_objects": "count",
         "inuse_space": "bytes", "peak_space": "bytes", "temp_objects": "count",
         "temp_space": "bytes", "born_space": "bytes"}


@pytest.mark.parametrize("sample_type, expected", {
    "alloc_objects": {"instant": 10, "just_short": 10, "just_long": 10, "never_freed": 10},
    "alloc_space": {"instant": 1000, "just_short": 2000, "just_long": 3000, "never_freed": 4000},
    "inuse_objects": {"never_freed": 10},
    "inuse_space": {"never_freed": 4000},
    "peak_space": {"never_freed": 4000},
    "temp_objects": {"instant": 10, "just_short": 10},
    "temp_space": {"instant": 1000, "just_short": 2000},
    "born_space": {"never_freed": 4000},
}.items())
def test_top_shows_each_sample_type(sample_type, expected):
    run(program("clock.c", "-rdynamic"), "lifetimes", rate=1)
    assert +top(f"-sample_index={sample_type}", "heap.pb.gz") == expected


def test_base_shows_a_small_leak_beside_a_large_queue():
    run(program("clock.c", "-rdynamic"), "service", rate=1)
    assert top("late.pb.gz")["queue"] == 100_000_000
    changes = top("-base=early.pb.gz", "late.pb.gz")
    assert {name: value for name, value in changes.items() if value} == {"leak": 3_000_000}


def test_tagfocus_on_born_leaves_out_what_came_at_start_up():
    run(program("clock.c", "-rdynamic"), "service", rate=1)
    assert +top("-sample_index=born_space", "-tagfocus=born=60s:", "late.pb.gz") == {
        "queue": 100_000_000, "leak": 54_000 * 100}
    assert +top("-sample_index=born_space", "-tagfocus=born=:59s", "late.pb.gz") == {
        "table": 64 << 20, "leak": 6000 * 100}


def test_cxx_names_are_demangled_and_operator_new_is_no_frame():
    run(program("operators.cc"), "templates", rate=1)
    functions = top("heap.pb.gz")
    assert functions["shop::Basket::fill"] == 8000 + 24
    assert not [name for name in functions if "operator new" in name or "malloc" in name]


def test_the_profile_reads_the_same_without_the_binary():
    copy = shutil.copy(program("counts.c"), "./copy")
    run(copy, "known", rate=1)
    with_binary = pprof("-traces", "heap.pb.gz")
    Path(copy).unlink()
    assert pprof("-traces", "heap.pb.gz") == with_binary
    assert re.search(r"kept\s+known\s+main\s", with_binary)


def test_a_rebuilt_program_does_not_change_what_pprof_shows():
    copy = shutil.copy(program("counts.c"), "./copy")
    run(copy, "known", rate=1)
    before = pprof("-traces", "heap.pb.gz")
    shutil.copy(program("stacks.c"), copy)
    assert pprof("-traces", "heap.pb.gz") == before
    assert pprof("-traces", "-symbolize=force", "heap.pb.gz") != before, "pprof now checks builds"


def test_the_header_is_as_scrapers_need_it():
    profile = profile_of(program("dumps.c"), "hold", 100)
    assert list(profile.units.items()) == list(TYPES.items())
    assert (profile.default_type, profile.period) == ("inuse_space", DEFAULT_RATE)
    period_type = fields(one(profile.raw, 11))
    assert [profile.strings[one(period_type, key)] for key in (1, 2)] == ["space", "bytes"]
    assert abs(one(profile.raw, 9) / 1e9 - time.time()) < 600
    assert one(profile.raw, 10) == 0, "a duration would make it a delta"
    assert all(isinstance(comment, int) for comment in profile.raw[13]), "comments are packed"
    assert all(one(function, 2) == one(function, 3) for function in profile.functions.values())
    assert profile.rows
    assert all("bytes" in row.labels and "rate" not in row.labels for row in profile.rows)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_mappings_and_addresses_lead_back_to_the_source(linker):
    path = program("counts.c", f"-fuse-ld={linker}", "-Wl,--build-id")
    profile = profile_of(path, "known", rate=1)
    main = profile.mappings[0]
    listing = run_plain("readelf", "-nlW", path).stdout
    assert (main.path, main.build_id) == (str(path), re.search(r"Build ID: (\w+)", listing)[1])
    assert all(mapping.has_functions and mapping.start % 4096 == mapping.limit % 4096 == 0
               for mapping in profile.mappings)

    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E", listing).groups()
    caller = profile.rows_of("dropped")[0].frames[1].address
    in_file = caller - main.start + main.offset - int(offset, 16) + int(address, 16)
    place = subprocess.check_output(["addr2line", "-e", path, hex(in_file)], text=True)
    source, line = place.split()[0].split(":")
    assert "dropped(3000)" in Path(source).read_text().splitlines()[int(line) - 1]


def test_the_main_program_is_mapping_one_even_with_no_samples():
    profile = profile_of(program("dumps.c"), "hold", 0)
    assert profile.rows == []
    assert Path(profile.mappings[0].path).name == "dumps"
    assert "File: dumps" in pprof("-top", "heap.pb.gz")


def test_comments_describe_the_process_and_hold_no_secret():
    profile = profile_of(program("dumps.c"), "hold", 1, "hunter2", env={"PASSWORD": "hunter2"})
    facts = profile.facts
    assert (facts["command"], facts["reason"]) == ("dumps", "exit")
    assert Path(f"heap.{facts['pid']}.0001.pb.gz").exists()
    assert re.fullmatch(r"\d+\.\d+\.\d+", facts["heapprof_version"])
    assert int(facts["resident_bytes"]) > 100_000 and int(facts["profiler_bytes"]) > 100_000
    assert 0 <= int(facts["uptime_ms"]) <= 1000 * TIME_LIMIT
    assert all(facts[loss] == "0" for loss in LOSSES)
    assert profile.warnings == []
    assert not [text for text in profile.strings if "hunter2" in text]
