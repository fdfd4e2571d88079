"""When `leaks` says that the resident set is far from the live heap, and what it says."""

from pathlib import Path

import pytest
from support.command import answer, heapprof
from support.made_up import MIB, made_up_dump, rising, site

TABLE = site("load main", "heap", MIB, 10)


def split(anonymous=0, file=0, shared=0, swap=0):
    return {"resident_bytes": (anonymous + file + shared) * MIB, "swap_bytes": swap * MIB,
            "resident_anonymous_bytes": anonymous * MIB, "resident_file_bytes": file * MIB,
            "resident_shared_bytes": shared * MIB}


def resident(*sites, **facts):
    return answer("leaks", made_up_dump("a.pb.gz", *sites, **facts))["resident"]


def history(mebibytes_at):
    return " ".join(f"{1000 * second}:{int(mebibytes_at(second) * MIB)}::::"
                    for second in range(5, 100, 5))


def test_the_gap_is_said_first_with_its_figures_and_the_next_step():
    made_up_dump("a.pb.gz", TABLE, **split(anonymous=290, file=10))
    lines = heapprof("leaks", "a.pb.gz").stdout.splitlines()
    assert lines[1].startswith("The process has 300 MiB resident, but only 10 MiB in live heap")
    assert "290 MiB as anonymous" in lines[1] and "heapprof memory 77 " in lines[1]
    assert "no all-clear" in lines[3]
    result = answer("leaks", "a.pb.gz")
    assert result["doubts"] == [lines[1]] == [result["resident"]["summary"]]
    assert result["resident"]["resident_peak_bytes"] is None
    heapprof("report", "-o", "report.html", "a.pb.gz")
    size, _, growth = Path("report.html").read_text().partition('<section id="growth">')
    assert lines[1] in size and "no all-clear" in growth and "No growth" not in growth


@pytest.mark.parametrize("facts, part", [
    (split(anonymous=300, file=100), "anonymous"), (split(anonymous=15, swap=300), "anonymous"),
    (split(anonymous=15, file=400), "file"), (split(anonymous=15, shared=200), "shared"),
    ({"resident_bytes": 300 * MIB}, None)])
def test_the_part_is_the_kernels(facts, part):
    found = resident(TABLE, **facts)
    assert (found["gap"], found["part"]) == ("more", part)


@pytest.mark.parametrize("sites, facts", [
    ([], split(anonymous=40, file=20)),
    ([TABLE], split(anonymous=30, file=120)),
    ([site("load", "heap", MIB, 1000)], split(anonymous=1900)),
    ([site("load", "heap", MIB, 1000)], split(anonymous=100, swap=900)),
    ([site("load", "heap", MIB, 60)], split(anonymous=1)),
    ([TABLE], {**split(anonymous=310), "profiler_bytes": 300 * MIB}),
    ([], {**split(anonymous=310), "rate": 1024 * MIB})], ids=[
        "small", "code", "overhead", "swapped", "little untouched", "profiler", "too few samples"])
def test_what_is_usual_or_explained_is_no_gap(sites, facts):
    found = resident(*sites, **facts)
    assert (found["gap"], found["summary"]) == (None, None)


@pytest.mark.parametrize("kind", ["thread", "mapping", "reservation"])
def test_mapped_bytes_hide_no_gap_and_are_named_as_a_possible_cause(kind):
    found = resident(TABLE, site("start", kind, 8 * MIB, 300), **split(anonymous=130))
    assert found["gap"] == "more"
    assert ("may be those or free heap" in found["summary"]) == (kind != "reservation")


def test_a_filter_makes_no_gap():
    made_up_dump("a.pb.gz", site("load", "heap", MIB, 300), **split(anonymous=300))
    assert answer("leaks", "--ignore", "load", "a.pb.gz")["resident"]["gap"] is None


def test_a_heap_that_is_not_resident_is_said_first_but_is_no_doubt():
    found = resident(site("reserve", "heap", 4096 * MIB, 1), **split(anonymous=2))
    assert found["gap"] == "less" and "4 GiB in live heap blocks, but only 2" in found["summary"]
    text = heapprof("leaks", "a.pb.gz").stdout
    assert text.splitlines()[1] == found["summary"] and "all-clear" not in text


@pytest.mark.parametrize("freed_at, gap", [(0.9, None), (0.3, "more")])
def test_what_a_shutdown_has_freed_is_no_gap(freed_at, gap):
    work = site("work", "heap", MIB, lambda share: 300 * (share < freed_at))
    found = resident(work, reason="exit", **split(anonymous=300))
    assert found["gap"] == gap
    assert not gap or "While the program runs, heapprof memory PID " in found["summary"]


def test_an_old_reading_is_compared_with_the_heap_of_its_time():
    burst = site("burst", "heap", MIB, lambda share: 1000 if share > 0.97 else 10)
    assert resident(burst, reason="killed", resident_ms=95_000, **split(20))["gap"] is None
    assert resident(burst, reason="killed", **split(20))["gap"] == "less"


@pytest.mark.parametrize("mebibytes_at, trend, change, seconds", [
    (lambda second: 3 * second, "growing", 75, 25),
    (lambda second: min(300, 15 * second), "level", 0, 80),
    (lambda second: 100 if second < 85 else 300, "changed", 200, 25),
    (lambda second: 100 if second < 99 else 300, "changed", 200, 25),
    (lambda second: 600 - 3 * second, "changed", -75, 25)])
def test_the_history_tells_whether_it_is_growing(mebibytes_at, trend, change, seconds):
    found = resident(TABLE, resident_history=history(mebibytes_at), **split(300))
    assert (found["trend"], found["trend_bytes"], found["trend_ms"]) == (
        trend, change * MIB, 1000 * seconds)
    assert found["history"][-2:] == [[95_000, mebibytes_at(95) * MIB], [100_000, 300 * MIB]]
    assert ("is growing, by 75" in found["summary"]) == (trend == "growing")


@pytest.mark.parametrize("text", [None, "", "5:6:7 x", "5", "5:99999999999999999999999",
                                  "1:1 " * 5000, "\x1b[2J"], ids=range(7))
def test_without_a_sound_history_the_trend_is_unknown(text):
    found = resident(TABLE, resident_history=text, **split(300))
    assert found["trend"] is None and "cannot tell whether" in found["summary"]


def test_earlier_dumps_stand_in_for_a_history():
    paths = [made_up_dump(f"{second}.pb.gz", TABLE, uptime_ms=1000 * second, **split(3 * second))
             for second in (50, 70, 90, 100)]
    assert answer("leaks", *paths)["resident"]["trend"] == "growing"


def test_of_several_processes_the_widest_gap_is_named():
    paths = [made_up_dump(f"{pid}.pb.gz", site("load", "heap", MIB, rising(live)), pid=pid,
                          **split(size))
             for pid, live, size in [(1, 900, 900), (2, 10, 400), (3, 10, 200), (4, 2000, 5)]]
    summary = answer("leaks", *paths)["resident"]["summary"]
    assert summary.startswith("Process 2 has 400 MiB") and "heapprof memory 2 " in summary


def test_a_profile_without_the_figure_says_nothing():
    assert resident(site("load", "heap", MIB, 900), resident_bytes=0) is None
