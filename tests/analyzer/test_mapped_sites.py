"""Rows of mappings and threads in each verb."""

import random
import re
from pathlib import Path

import pytest
from support.build import program
from support.command import answer, by_function, heapprof, refusal, remove_history
from support.made_up import MIB, made_up_dump, rising, site
from support.pprof import top
from support.process import run

TABLE = site("load main", "heap", MIB, 10)
SEGMENTS = site("map_segment main", "mapping", MIB, rising(300))
WORKERS = site("start_worker main", "thread", 8 * MIB, rising(1000))
POOL = site("start_pool main", "thread", 8 * MIB, lambda share: min(64, int(3200 * share)))
RESERVED = site("reserve main", "reservation", 1024 * MIB, rising(100))
MAPPED = ["--sample-index", "mapped_space"]


def findings(*arguments):
    result = answer("leaks", *arguments)
    assert all(each["kind"] == "heap" or each["verdict"] == "growing" for each in result["sites"])
    return {(each["function"], each["kind"]): each
            for each in result["sites"] + result["other_sites"]}


def verdicts(*arguments):
    return {key: each["verdict"] for key, each in findings(*arguments).items()}


def test_each_kind_gets_its_own_verdict_even_at_one_line():
    records = site("start_worker main", "heap", 288, 5)
    made_up_dump("a.pb.gz", TABLE, SEGMENTS, WORKERS, POOL, RESERVED, records)
    assert [(*key, each["verdict"], each["live_bytes"], each["count"])
            for key, each in findings("a.pb.gz").items()] == [
        ("start_worker", "thread", "growing", 8000 * MIB, 1000),
        ("map_segment", "mapping", "growing", 300 * MIB, 300),
        ("load", "heap", "bounded", 10 * MIB, None),
        ("start_worker", "heap", "bounded", 5 * 288, None),
        ("start_pool", "thread", "bounded", 512 * MIB, 64)]
    assert findings("a.pb.gz")["map_segment", "mapping"]["bytes_per_minute"] == pytest.approx(
        180 * MIB, rel=0.02)
    text = heapprof("leaks", "--fail", "a.pb.gz", status=1).stdout
    assert re.search(r"need not be resident(.|\n)*growing .* 1000 threads .* start_worker .*\n.*"
                     r"never joined(.|\n)*growing .* 300 mappings (.|\n)*The heap(.|\n)* load ",
                     text)
    assert "heapprof memory 77 " in text and "heapprof scan" not in text and "reserve" not in text


@pytest.mark.parametrize("until, verdict", [(1, "growing"), (0.5, "unclear"), (0.1, "bounded")])
def test_a_process_that_only_maps_is_not_taken_for_idle(until, verdict):
    segments = site("map", "mapping", MIB, lambda share: int(300 * min(share, until)))
    assert verdicts(made_up_dump("a.pb.gz", segments, last_sample_ms=0)) == {
        ("map", "mapping"): verdict}


def stairs(share):
    return 10 * 2 ** int(5.4 * share)


@pytest.mark.parametrize("each, too_short, long_enough", [
    (WORKERS, 0.3, 2), (SEGMENTS, 0.3, 2),
    (site("map", "mapping", 4 * MIB, rising(12)), 30, 100),
    (site("map", "mapping", 4096, rising(500)), 30, 100),
    (site("map", "mapping", 4096, rising(2000)), 0.3, 2),
    (site("map", "mapping", MIB, stairs), 30, 100),
    (site("v8::base::OS::Allocate main", "mapping", MIB, rising(300)), 200, 400),
    (site("start", "thread", 8 * MIB, rising(64)), 30, 100),
    (site("start", "thread", 8 * MIB, rising(12)), 1000, None),
    (site("start", "thread", 8 * MIB, stairs), 1000, None)], ids=[
        "threads", "mappings", "few", "small", "many small", "steps", "collector", "pool",
        "few threads", "threads in steps"])
def test_what_may_be_a_warm_up_is_not_called_growing(each, too_short, long_enough):
    def verdict_after(seconds):
        (found,) = findings(made_up_dump("a.pb.gz", each, uptime_ms=int(1000 * seconds))).values()
        return found["verdict"]

    assert verdict_after(too_short) == "unclear"
    assert long_enough is None or verdict_after(long_enough) == "growing"


def test_threads_that_come_and_go_are_not_called_growing():
    paths = []
    for seed in range(20):
        chance = random.Random(seed)
        counts = [100]
        for _ in range(100):
            counts.append(round(100 + 0.8 * (counts[-1] - 100) + chance.gauss(0, 6)))
        paths.append(site(f"serve{seed}", "thread", 8 * MIB,
                          lambda share, counts=counts: counts[round(100 * share)]))
    found = verdicts(made_up_dump("a.pb.gz", *paths))
    assert len(found) == 20 and "growing" not in found.values()


def test_they_are_in_no_total_of_the_heap():
    made_up_dump("a.pb.gz", TABLE, SEGMENTS, WORKERS, reason="exit")
    Path("known").write_text("leak:map_segment\n")
    result = answer("leaks", "--suppressions", "known", "--ignore", "start_worker", "a.pb.gz")
    assert (result["growing"], result["suppressed_bytes"]) == (0, 0)
    assert [doubt.partition(": ")[2] for doubt in result["doubts"]] == [
        f"{size} of mappings or stacks. That was not judged." for size in ("300 MiB", "7.81 GiB")]
    assert by_function("leaks", "never_freed_bytes", "a.pb.gz") == {
        "load": 10 * MIB, "map_segment": 0, "start_worker": 0}
    assert list(by_function("top", "flat", "a.pb.gz")) == ["load", "main"]
    assert list(by_function("churn", "bytes", "a.pb.gz")) == ["load"]


def test_only_their_own_budget_counts_them():
    made_up_dump("old.pb.gz", TABLE)
    made_up_dump("new.pb.gz", TABLE, SEGMENTS, RESERVED)
    rise = ["--base", "old.pb.gz", "--max-increase", "1M", "new.pb.gz"]
    heapprof("check", "--max-inuse", "10M", "--max-allocs", 10, "--max-mapped", "300M", *rise)
    heapprof("check", "--max-mapped", 0, "old.pb.gz")
    for arguments in ["--max-mapped", "299M", "new.pb.gz"], [*MAPPED, *rise]:
        (budget,) = answer("check", *arguments, status=1)["budgets"]
        assert [(each["function"], each["value"]) for each in budget["sites"]] == [
            ("map_segment", 300 * MIB)]


def test_a_profile_from_before_they_were_recorded_is_not_taken_to_have_none():
    made_up_dump("old.pb.gz", TABLE, lost_mappings=None)
    assert "has no sample type mapped_space" in refusal("check", "--max-mapped", 0, "old.pb.gz")


def test_files_with_and_without_the_type_go_together():
    early = made_up_dump("early.pb.gz", TABLE, uptime_ms=200)
    other = made_up_dump("other.pb.gz", TABLE, RESERVED, pid=5)
    late = made_up_dump("late.pb.gz", TABLE, SEGMENTS, RESERVED)
    for index in "mapped_space", 8:
        assert by_function("top", "flat", "--sample-index", index, early, other, late) == {
            "map_segment": 300 * MIB, "main": 0}
    assert by_function("list", "flat", *MAPPED, "map|load|reserve", other, late) == {
        "map_segment": 300 * MIB}
    assert by_function("diff", "delta", *MAPPED, early, late) == {"map_segment": 300 * MIB}
    assert by_function("diff", "delta", *MAPPED, late, early) == {"map_segment": -300 * MIB}
    assert heapprof("flame", "--folded", "-o", "-", *MAPPED, other, late).stdout == (
        f"main;map_segment {300 * MIB}\n")
    assert verdicts(early, other, late) == {
        ("load", "heap"): "bounded", ("map_segment", "mapping"): "growing"}
    heapprof("report", "-o", "report.html", other, late)
    page = Path("report.html").read_text()
    assert "<b>20 MiB</b> asked for in live" in page and "<b>300 MiB</b> in mappings" in page
    assert "holds 300 MiB in 300 mappings" in page and not re.search(r"\breserve", page)
    timeline = page.partition('id="timeline"')[2].partition("</section>")[0]
    assert "load" in timeline and "map_segment" not in timeline


def test_pprof_can_subtract_a_copy_that_lacks_the_type():
    run(program("footprint.c"), "tiny_blocks", out="plain.pb.gz")
    run(program("footprint.c"), "mappings", out="mapped.pb.gz")
    assert top("-sample_index=mapped_space", "mapped.pb.gz")["map_segment"] >= 120 * MIB
    heapprof("symbolize", "--heap-only", "mapped.pb.gz")
    assert top("-base=mapped.pb.gz", "plain.pb.gz") == top("plain.pb.gz") != {}
    assert verdicts("mapped.pb.gz") == {}
    assert "has no sample type" in refusal("top", *MAPPED, "mapped.pb.gz")


def test_the_kinds_stay_apart_among_many_processes():
    fillers = [site(f"fill{number}", "heap", 16, 1) for number in range(1500)]
    first = made_up_dump("first.pb.gz", *fillers, pid=1000, uptime_ms=200_000)
    both = site("start_worker main", "heap", 288, 5), WORKERS
    paths = [made_up_dump(f"{pid}.pb.gz", *both, pid=pid) for pid in range(1, 161)]
    found = findings(first, *paths)
    threads, records = found["start_worker", "thread"], found["start_worker", "heap"]
    assert (threads["verdict"], threads["count"]) == ("growing", 160_000)
    assert (records["verdict"], records["live_bytes"]) == ("bounded", 160 * 5 * 288)


def test_without_a_history_they_are_unclear():
    remove_history(made_up_dump("a.pb.gz", SEGMENTS))
    assert verdicts("a.pb.gz") == {("map_segment", "mapping"): "unclear"}
