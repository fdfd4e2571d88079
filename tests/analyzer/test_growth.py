"""What `leaks` reads from the history: when growth began, whose it is, and what is not known."""

import re
from pathlib import Path

import pytest
from support.build import program
from support.command import answer, by_function, heapprof, made_up_profile
from support.process import numbered_dumps, run

MIB = 1 << 20
HOUR = 3600


def grow(*words, **options):
    return run(program("growth.c", "-rdynamic"), *words, **{"seed": 1, **options})


def sites(*arguments):
    found = answer("leaks", *arguments)["sites"]
    assert len({site["function"] for site in found}) == len(found)
    return {site["function"]: site for site in found}


def text(*arguments):
    return heapprof("leaks", *arguments).stdout


def test_a_leak_of_two_hours_shows_after_thirty_days(rate):
    grow("month", rate=rate)
    found = sites()
    assert {name: site["verdict"] for name, site in found.items()} == {
        "leak": "growing", "table": "bounded", "requests": "bounded"}
    leak = found["leak"]
    assert leak["growing_since_ms"] / 1000 == pytest.approx(718 * HOUR, abs=15 * 60)
    assert leak["bytes_per_minute"] == pytest.approx(MIB, rel=0.02 if rate == 1 else 0.25)
    assert leak["doubling_seconds"] == pytest.approx(2 * HOUR, rel=0.25)
    assert leak["history"][-1][1] == leak["live_bytes"]
    assert re.search(r"▁{7,}[▂-▇]{2,4}█  leak .*\n.* in the last 2\.\d+ h, from 29\.9 d on; "
                     r"doubles in .* h at this pace; the curve shows the last 6", text())


def test_workers_that_each_grow_too_little_to_tell_grow_together():
    grow("workers", 0, at_exit=0, keep=100)
    dumps = numbered_dumps()
    assert len(dumps) == 40
    assert "growing" not in [site["verdict"] for dump in dumps for site in sites(dump).values()]
    leak = sites(*dumps)["leak"]
    assert leak["verdict"] == "growing"
    assert leak["bytes_per_minute"] == pytest.approx(80 * MIB / 60, rel=0.3)


def test_starting_more_workers_is_not_growth():
    grow("workers", 1, at_exit=0, keep=100)
    assert by_function("leaks", "verdict", *numbered_dumps()) == {"table": "bounded"}


def test_a_clean_shutdown_does_not_erase_what_grew(rate):
    grow("tidy", 0, rate=rate, out="exit.pb.gz")
    for files in [numbered_dumps()[-1:], numbered_dumps()]:
        hoard = sites(*files)["hoard"]
        assert hoard["verdict"] == "growing" and hoard["until_shutdown"] and not hoard["live_bytes"]
        assert hoard["bytes_per_minute"] == pytest.approx(60 * MIB, rel=0.02 if rate == 1 else 0.25)
        assert "growing, until shutdown" in text(*files)


def test_a_dump_under_load_keeps_its_say_when_the_exit_comes_long_after():
    grow("leaves_late")
    assert by_function("leaks", "verdict", *numbered_dumps()) == {"hoard": "growing"}


@pytest.mark.parametrize("idle, verdict, words", [
    (30, "growing", "until the process went idle 30."), (200, "unclear", "a dump under load"),
    (2000, "bounded", "filled in the first")])
def test_growth_before_an_idle_time_counts_for_less_the_longer_that_is(idle, verdict, words):
    grow("tidy", idle, rate=1)
    hoard = sites("idle.pb.gz")["hoard"]
    assert hoard["verdict"] == verdict and words in hoard["evidence"]


def test_a_site_that_only_replaces_anothers_blocks_is_not_called_growing(rate):
    grow("replaced", rate=rate)
    refresh = sites()["refresh_cache"]
    assert refresh["verdict"] == "unclear" and "fill_cache shrank in step" in refresh["evidence"]


@pytest.mark.parametrize("callers, expected", [
    (1 + 2, {"helper": "growing"}),
    (1 + 8, {"forgets": "growing", "keeps_a_table": "bounded"}),
    (1 + 4, {"forgets": "growing"}),
    (1 + 2 + 8, {"forgets": "growing", "forgets_too": "growing", "keeps_a_table": "bounded"}),
    (8 + 32, {"helper": "growing", "keeps_a_table": "bounded"}),
    (16 + 32, {"helper": "growing"})])
def test_a_site_is_divided_only_where_its_callers_differ(callers, expected, rate):
    grow("callers", callers, rate=rate)
    assert {name: site["verdict"] for name, site in sites().items()} == expected


def test_the_stack_of_a_growing_site_is_the_one_that_grows():
    grow("callers", 16 + 32, rate=1)
    source = Path(sites()["helper"]["stack"][1]["file"]).read_text().splitlines()
    assert source[sites()["helper"]["stack"][1]["line"] - 1].strip() == "helper(64 * KIB);"


def test_a_templates_instances_stay_apart(rate):
    run(program("instances.cc", "-rdynamic"), rate=rate, seed=1)
    found = sites()
    assert {name: site["verdict"] for name, site in found.items()} == {
        "open_ticket": "growing", "read_rows": "bounded"}
    assert found["open_ticket"]["live_bytes"] == pytest.approx(1e8, rel=0 if rate == 1 else 0.25)
    run(program("instances.cc", "-rdynamic"), "directly", rate=rate, seed=1)
    assert {re.search(r"create<.*, (\d+)ul>", name)[1]: site["verdict"]
            for name, site in sites().items()} == {"20000": "growing", "50000": "bounded"}


def test_the_summary_is_an_all_clear_only_when_nothing_is_in_doubt():
    grow("steady", 0, rate=1)
    Path("known").write_text("leak:table\n")
    assert answer("leaks", "before.pb.gz")["doubts"] == []
    assert "all-clear" not in text("before.pb.gz")
    for arguments, words in [(["heap.pb.gz"], "The unclear sites hold 100 B"),
                             (["before.pb.gz", "--suppressions", "known"], "Suppressed: 10 MiB"),
                             (["before.pb.gz", "--ignore", "."], "Filtered out")]:
        assert "no all-clear" in text(*arguments) and words in text(*arguments)
    assert answer("leaks", "heap.pb.gz")["unclear"] == 1
    grow("steady", 200, rate=1)
    assert re.search(r"has 2\d\d MiB resident, but only 10.0 MiB(.|\n)*no all-clear",
                     text("before.pb.gz"))


def test_a_profile_that_lost_something_is_no_all_clear():
    made_up_profile("whole.pb.gz", {}, comment=b"#lost_dumps=3")
    made_up_profile("damaged.pb.gz", {}, comment=b"#lost_samples=3")
    assert "all-clear" not in text("whole.pb.gz")
    assert "no all-clear" in text("damaged.pb.gz") and "profiler lost" in text("damaged.pb.gz")


def test_small_sites_are_summed_up_unless_a_number_is_asked_for():
    grow("steady", 0, rate=1)
    table = text().split("Still live")[0]
    assert "crumb" not in table
    assert "not shown: 2, with 200 B in all. Unclear among them: 1" in table
    assert re.findall(r"^\w+ .*  (\w+)  growth.c", text("-n", 0).split("Still live")[0],
                      re.MULTILINE) == ["table", "crumb_a", "crumb_b"]


def test_figures_that_need_a_scan_are_null():
    grow("steady", 0, rate=1)
    found = answer("leaks")
    assert [found["unreachable_bytes"], found["unreachable_objects"]] == [None] * 2
    assert [found["sites"][0][key] for key in [
        "unreachable_bytes", "unreachable_objects", "held_by"]] == [None] * 3


def test_calls_that_build_one_object_in_a_library_are_one_finding():
    run(program("statements.c", "-rdynamic", "-lsqlite3"), "statements", rate=1)
    assert answer("leaks")["growing"] == 1
    assert "calls libsqlite3.so.0" in sites()["find_customer"]["evidence"]
