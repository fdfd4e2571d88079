"""What the report says, and what it owns up to not knowing. No browser is needed for these."""

import base64
import html
import json
import os
import re
import zlib
from pathlib import Path

import pytest
from support.build import program
from support.command import heapprof, made_up_profile, refusal, remove_history
from support.made_up import MIB, made_up_dump, rising, site
from support.process import started
from support.server import serving

TABLE = site("load main", "heap", MIB, 100)
LEAK = site("leak main", "heap", MIB, rising(50))
SECOND = 10**9


def section(name, *arguments):
    page = heapprof("report", *arguments).stdout
    return page.partition(f'<section id="{name}">')[2].partition("</section>")[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def data(markup):
    packed = re.search(r'data-packed="(.*?)"', markup)[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def test_the_all_clear_says_how_much_it_could_have_missed():
    growth = section("growth", made_up_dump("a", TABLE, rate=MIB // 2))
    assert '"verdict good">No growth' in growth and "less than 20 MiB can be missed" in growth


@pytest.mark.parametrize("sites, options, reason", [
    ([site("young", "heap", MIB, lambda share: 50 * (share > .98))], [], "may be growing"),
    ([LEAK], ["--suppressions", "known"], "Suppressed: 50 MiB"),
    ([LEAK], ["--ignore", "leak"], "Filtered out"), ([], ["--focus", "absent"], "Filtered out"),
    ([], ["--no-symbolize"], "without a history")])
def test_there_is_no_all_clear_for_what_was_not_judged(sites, options, reason):
    Path("known").write_text("leak:leak\n")
    made_up_dump("a", TABLE, *sites)
    if reason == "without a history":
        remove_history("a")
    growth = section("growth", *options, "a")
    assert "no all-clear" in growth and reason in growth
    assert "No growth" not in growth and "verdict good" not in growth


def test_findings_go_on_to_the_limit_and_say_when_they_stop():
    made_up_dump("a", *(site(f"leak{number}", "heap", MIB, rising(50 + number))
                        for number in range(40)))
    for options, count in ([], 30), (["-n", "5"], 5), (["-n", "0"], 40):
        growth = section("growth", *options, "a")
        assert growth.count("<b>Growing</b>") == count
        assert (f"These are {count} of the 40 sites that grow" in growth) == (count < 40)


def test_a_finding_has_its_whole_stack():
    frames = [f"frame{number}" for number in range(200)]
    card = section("growth", made_up_dump("a", site(" ".join(frames), "heap", MIB, rising(50))))
    assert re.findall(r"<li.*?>(frame\d+)  app", card.partition("</article>")[0]) == frames


def test_source_lines_are_quoted_where_they_are_at_hand_and_wanted():
    made_up_dump("a", LEAK)
    assert "<figure class=\"source\">" not in section("growth", "a")
    Path("src").mkdir()
    Path("src/app.c").write_bytes(b"\xef\xbb\xbf" + b"".join(
        b"\tif (a < b) line%d();\r\n" % number for number in range(1, 20)))
    growth = section("growth", "--source-dir", "src", "a")
    assert '<li value="7" class="site">    if (a &lt; b) line7();</li>' in growth
    assert "line4" not in growth and "is newer than the profile" in growth
    os.utime("src/app.c", (1, 1))
    assert "is newer" not in section("growth", "--source-dir", "src", "a")
    assert "line7" not in heapprof("report", "--source-dir", "src", "--no-source", "a").stdout


def test_the_profilers_own_share_of_the_size_is_owned_up_to():
    for own, is_said in (1, False), (80, True):
        size = section("size", made_up_dump("a", TABLE, resident_bytes=200 * MIB,
                                            profiler_bytes=own * MIB))
        assert (f"Up to {own} MiB of that is heapprof's own" in size) == is_said


def test_the_commands_for_what_was_not_measured_measure_it():
    with started(program("live.c"), "deaf", rate=1) as host:
        host.stdout.readline()
        heapprof("dump", host.pid, "-o", "dumped")
        for name, before, after in [("size", "how much of the resident", "free heap that the"),
                                    ("growth", "which blocks are lost", "Unreachable:")]:
            text = words(section(name, "dumped"))
            assert f"Not measured: {before}" in text and after not in text
            first, second = re.search(r"heapprof (.*?) && heapprof report (\S+)", text).groups()
            heapprof(*first.split())
            text = words(section(name, second))
            assert "Not measured" not in text and after in text
    assert "Lost held" in text or "Growing and lost held" in text


def test_the_timeline_adds_up_a_forking_server_by_the_clock():
    made_up_dump("master", TABLE, pid=1, started_ns=1000 * SECOND, uptime_ms=160_000)
    workers = [made_up_dump(f"worker{pid}", site("leak", "heap", MIB, rising(100)), pid=pid,
                            started_ns=(1000 + start) * SECOND, uptime_ms=1000 * life,
                            reason=reason)
               for pid, start, life, reason in [(2, 0, 50, "exit"), (3, 60, 100, "signal"),
                                                (4, 100, 20, "signal")]]
    timeline = data(section("timeline", "master", *workers))
    assert [each["name"] for each in timeline["sites"]] == ["leak  app.c:7", "load  app.c:7"]
    assert [timeline["total"][second] / MIB for second in (25, 55, 110, 140, 160)] == pytest.approx(
        [100 + 50, 100, 100 + 50 + 50, 100 + 80 + 100, 100 + 100 + 100], abs=1.01)


def test_processes_that_are_pooled_keep_their_places_on_the_clock():
    first = made_up_dump("first", *(site(f"fill{number}", "heap", 16, 1) for number in range(1500)),
                         pid=1000, started_ns=SECOND, uptime_ms=160_000)
    paths = [made_up_dump(f"{pid}", site("work", "heap", MIB, 1), pid=pid, started_ns=pid * SECOND,
                          uptime_ms=10_500, reason="exit") for pid in range(1, 151)]
    curve = data(section("timeline", first, *paths))["sites"][0]
    assert [round(curve["live"][second] / MIB) for second in (4, 80, 140, 157)] == pytest.approx(
        [4, 10, 10, 3], abs=1)


def test_the_timeline_draws_what_grows_before_what_is_large():
    made_up_dump("a", *(site(f"table{number}", "heap", MIB, 1000) for number in range(8)), LEAK)
    legend = re.findall(r'<li class="layer\d">(\w+)', section("timeline", "a"))
    assert legend == ["leak", *(f"table{number}" for number in range(5)), "other"]


@pytest.mark.parametrize("apart, ticks, origin", [
    (120, ["+0", "+2 min", "+4 min", "+6 min", "+8 min", "+10 min"], "12 d"),
    (0.1, ["+0", "+100 ms", "+200 ms", "+300 ms", "+400 ms", "+500 ms"], "12 d")])
def test_the_ticks_of_a_short_series_differ_after_days_of_uptime(apart, ticks, origin):
    dumps = [made_up_dump(f"{step}", site("leak", "heap", MIB, 10 + step),
                          uptime_ms=12 * 86_400_000 + round(1000 * apart * step) - (step == 0))
             for step in range(6)]
    remove_history(*dumps)
    timeline = section("timeline", *dumps)
    assert re.findall(r'--at:[\d.]+">(.*?)<', timeline) == ticks
    assert f"+0 is {origin} after the start" in timeline
    assert len(set(data(timeline)["labels"])) == 6


def test_a_report_of_seconds_shows_changes_from_the_server_and_from_a_file():
    with started(program("live.c"), "leak_steadily") as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            served = server.get("/?seconds=1").body.decode()
            server.profile("/debug/pprof/heap?seconds=1")
    for page in served, heapprof("report", "fetched").stdout:
        assert re.search(r"inuse_space: a change of \+[\d.]+ [KMG]iB in 1", page)
        assert "How large" not in page.partition("<script>")[0]
    assert data(heapprof("flame", "fetched").stdout)["kind"] == "changes"
    assert "fetched holds changes, and a holds sizes" in refusal(
        "report", "fetched", made_up_dump("a", TABLE))


def test_stacks_that_do_not_fit_are_summed_up_and_nothing_is_lost():
    names = [base64.b64encode(os.urandom(3000)) for _ in range(2000)]
    stacks = {(name, b"small", b"main"): 1 for name in names} | {(b"large", b"main"): 9000}
    page = heapprof("report", made_up_profile("huge", stacks)).stdout
    graph = data(page.partition('<section id="flames">')[2])
    assert len(page) < 10**7 and graph["smallest"] > 0
    assert graph["names"] == ["main", "large", "small", "[smaller calls]"]
    assert graph["types"][0]["values"] == [9000, 2000]
