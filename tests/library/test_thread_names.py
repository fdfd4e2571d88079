"""Blocks carry the name of the thread that allocated them."""

import os
import re

import pytest

from support.build import program
from support.command import answer, by_function, heapprof, made_up_profile
from support.pprof import pprof
from support.process import profile_of, run
from support.profile import Profile


def named():
    return program("thread_names.c")


def by_thread(grain, *arguments):
    return {site["thread"]: site["flat"]
            for site in answer("top", "--by", grain, *arguments)["sites"]}


@pytest.mark.emulated
def test_the_label_is_the_name_that_the_kernel_has(rate):
    lines = run(named(), "every_way", rate=rate).stdout.splitlines()
    expected = dict(line.split(" ", 1) for line in lines)
    assert len(expected) == 6 and expected["named_by_prctl"] == "the kernel cuts"
    # An emulator has its own name.
    expected["before_naming"] = "thread_names"
    profile = Profile("heap.pb.gz")
    assert {site: {row.thread for row in profile.rows_of(site)} for site in expected} == {
        site: {name} for site, name in expected.items()}


def test_a_name_stays_text():
    run(named(), "given_name", os.fsdecode(b"<b>\x1b[2J\xe9"))
    assert {row.thread for row in Profile("heap.pb.gz").rows_of("shared")} == {r"<b>\x1b[2J\xe9"}
    assert r"<b>\x1b[2J\xe9" in heapprof("top", "--by", "thread").stdout


@pytest.mark.long
@pytest.mark.parametrize("digits, last, count", [("0123456789", "job-#", 64),
                                                 ("abcdefghij", "[other threads]", 128)])
def test_fifty_thousand_names_take_no_more_room_than_a_few_hundred(digits, last, count):
    few = profile_of(named(), "many_names", 500, digits, rate=1)
    many = profile_of(named(), "many_names", 50_000, digits, rate=1)
    assert many.facts["profiler_bytes"] == few.facts["profiler_bytes"]
    objects = {row.thread: row.values["alloc_objects"] for row in many.rows_of("in_pool")
               if "born" not in row.labels}
    assert len(objects) == count and objects[last] == 50_000 - (count - 1)


def test_top_and_pprof_divide_by_thread():
    run(named(), "service", rate=1)
    focus = ["--focus", "^(shared|in_pool|from_all)$"]
    assert by_thread("thread", *focus) == {
        "loader": 12_000_000, "ingest": 4_000_000, "worker-1": 4_000_000, "worker-22": 4_000_000}
    assert by_thread("pool", *focus) == {
        "loader": 12_000_000, "ingest": 4_000_000, "worker-#": 8_000_000}
    assert re.search(r"(?m)^ *7\.6\d* MiB +33\.\d% +worker-#$",
                     heapprof("top", "--by", "pool").stdout)
    shown = pprof("-top", "-unit=B", "-tagfocus=thread=ingest", "heap.pb.gz")
    assert re.search(r"(?m)^ *2000000B .* shared$", shown) and "in_pool" not in shown


def test_a_profile_without_the_label_says_so():
    made_up_profile("heap.pb.gz", {(b"f", b"main"): 1000})
    assert by_thread("thread") == {"": 1000}
    assert "[unknown] has no label thread" in heapprof("top", "--by", "thread").stdout


def test_a_finding_names_the_thread_that_its_growth_comes_from():
    run(named(), "service", rate=1)
    sites = {site["function"]: site for site in answer("leaks")["sites"]
             if site["verdict"] == "growing"}
    assert {name: site["thread"] for name, site in sites.items()} == {
        "shared": "ingest", "in_pool": "worker-#", "from_all": None}
    assert sites["shared"]["evidence"].endswith("it comes from threads named ingest")
    assert by_function("churn", "thread")["in_pool"] == "worker-#"
    assert "it comes from threads named worker-#" in heapprof("churn").stdout


def test_no_thread_is_named_where_the_program_has_named_none():
    run(program("watched.c"), "serve", rate=1)
    assert set(by_function("leaks", "thread").values()) == {None}
