"""The report and the page of changes, in Chromium and Firefox, read as a reader would."""

import re
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from support.browser import (box, boxes, click, every, labelled, press, shares, shown, texts,
                             visit)
from support.build import program
from support.command import heapprof, made_up_profile
from support.made_up import MIB, made_up_dump, rising, site
from support.process import numbered_dumps, run, started, wait_until
from support.server import serving


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    run(program("planted.c", "-rdynamic"), "service", 1, seed=1, at_exit=0, popen={"cwd": folder})
    dumps = numbered_dumps(directory=folder)
    heapprof("report", "-o", folder / "report.html", *dumps)
    heapprof("diff", "-o", folder / "diff.html", dumps[0], dumps[-1])
    return folder


def report(browser, *arguments):
    heapprof("report", "-o", "report.html", *arguments)
    return visit(browser, "report.html")


def rows(browser, scope):
    return [[cell.strip().splitlines()[0] if cell.strip() else "" for cell in row]
            for row in browser.execute_script(
                """return [...document.querySelectorAll(arguments[0] + " tbody tr")]
                    .filter((row) => row.checkVisibility())
                    .map((row) => [...row.cells].map((cell) => cell.innerText))""", scope)]


@pytest.mark.parametrize("width", [400, 1400])
def test_the_story_leads_from_the_size_to_a_finding_and_its_place_in_the_graph(browser, planted,
                                                                               width):
    browser.present(width, "light")
    visit(browser, str(planted / "report.html"))
    assert texts(browser, ".contents a") == [
        "How large it is", "What grows, and what is lost", "When it grew", "What churns",
        "Flame graph"]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not any("startup_table" in title for title in texts(browser, "#growth .finding h3"))
    (card,) = [each for each in every(browser, "#growth .finding")
               if each.text.startswith("Growing steady_leak")]
    assert "steady_leak" in every(card, ".source .site")[0].text and shown(card, ".chart polygon")
    assert not shown(card, ".stack li")
    click(every(card, "summary")[0])
    assert shown(card, ".stack li")[-1].text == "_start"
    click(every(card, "a")[0])
    assert boxes(browser)[-1][::2][:2] == ("steady_leak", 100)
    assert browser.execute_script("""const {top, bottom} = document.activeElement
        .getBoundingClientRect(); return top >= 0 && bottom <= innerHeight""")


def test_the_sample_type_switches_the_graph_and_the_table_and_keeps_the_search(browser, planted):
    visit(browser, str(planted / "report.html"))
    click(every(browser, ".flame input")[0])
    press(browser, "pure_churn")
    assert texts(browser, ".flame output") == ["No match"]
    click(labelled(browser, ".types button", "alloc_space"))
    assert box(browser, "pure_churn").is_found and "% matched" in texts(browser, ".flame output")[0]
    assert texts(browser, "#functions h2") == ["Functions by alloc_space"]


def test_a_table_that_is_cut_shows_the_largest_by_whichever_column_sorts_it(browser):
    report(browser, made_up_dump("wide", *(site(f"leaf{number} part{number % 2} main", "heap",
                                                1024, 100 + number) for number in range(100))))
    assert [row[-1] for row in rows(browser, "#functions")] == [
        f"leaf{number}" for number in range(99, 69, -1)]
    browser.execute_script("arguments[0].focus()", labelled(browser, "#functions th button", "cum"))
    press(browser, Keys.ENTER)
    names = [row[-1] for row in rows(browser, "#functions")]
    assert (names[:4], len(names)) == (["main", "part1", "part0", "leaf99"], 30)
    assert "73 more rows are left out" in texts(browser, "#functions")[0]


def test_a_whole_table_sorts_both_ways_and_by_name(browser):
    report(browser, made_up_dump("few", *(site(name, "heap", MIB, count) for name, count in
                                          [("b", 900), ("c", 2000), ("a", 1000)])))
    click(every(browser, "#leaks > summary")[0])
    for heading, order in [("live", "cab"), ("live", "bac"), ("site", "abc")]:
        click(labelled(browser, "#leaks th button", heading))
        assert "".join(row[-1][0] for row in rows(browser, "#leaks")) == order


def between(low, high, count):
    return lambda share: round(count * min(max((share - low) / (high - low), 0), 1))


@pytest.mark.parametrize("width", [400, 1400])
def test_a_span_of_the_timeline_lists_what_grew_in_it(browser, width):
    browser.present(width, "light")
    report(browser, made_up_dump(
        "phases", site("table", "heap", MIB, 500), site("early", "heap", MIB, between(.1, .3, 40)),
        site("spike", "heap", MIB, lambda share: 70 * (.5 < share < .7)),
        site("late", "heap", MIB, between(.8, 1, 20))))
    (plot,) = every(browser, "#timeline svg")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    step = round(plot.rect["width"] / 10)
    (webdriver.ActionChains(browser, duration=0).move_to_element_with_offset(plot, -step, 0)
     .click_and_hold().move_to_element_with_offset(plot, step, 0).release().perform())
    assert texts(browser, ".summary") == ["From 40 s to 1 min, the live heap changed by +70 MiB."]
    assert [(row[0], row[-2], row[-1]) for row in rows(browser, ".span")] == [
        ("+70 MiB", "all freed", "spike  app.c:7")]
    browser.execute_script("document.querySelector('.from').focus()")
    press(browser, Keys.HOME, Keys.RIGHT, Keys.TAB, *[Keys.LEFT] * 40)
    assert texts(browser, ".summary") == ["From 1 s to 20 s, the live heap changed by +20 MiB."]
    press(browser, Keys.TAB, Keys.ENTER)
    assert shares(browser) == {"all": 100, "early": 100}


def test_a_span_does_not_pass_sampling_noise_off_as_growth(browser):
    report(browser, made_up_dump("noisy", site("few", "heap", 1024, between(.2, .4, 1024)),
                                 site("many", "heap", 1024, rising(50 * 1024)), rate=MIB // 2))
    assert [row[-1] for row in rows(browser, ".span")] == ["many  app.c:7"]
    assert "within sampling noise: 1." in texts(browser, ".rest")[0]


def luminance(colour):
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    return sum(weight * (value / 12.92 if value < 0.04045 else ((value + 0.055) / 1.055)**2.4)
               for weight, value in zip([0.2126, 0.7152, 0.0722], channels))


# For each element with text of its own: its colour, that of what it is on, and its height.
LOOKS = """document.querySelectorAll("details").forEach((each) => (each.open = true));
    const paperOf = (each) => /^rgb\\(/.test(getComputedStyle(each).backgroundColor)
        ? getComputedStyle(each).backgroundColor : paperOf(each.parentElement);
    return [...document.querySelectorAll("body *")].filter((each) => each.checkVisibility()
        && !each.disabled && each.getClientRects().length && !each.closest("title")
        && [...each.childNodes].some((node) => node.nodeValue?.trim())).map((each) =>
        [getComputedStyle(each).color, paperOf(each), each.getBoundingClientRect().height,
         each.getBoundingClientRect().right, each.outerHTML.slice(0, 200)])"""
TICKS = """return [...document.querySelectorAll(".ticks")].map((axis) => [...axis.children]
    .filter((each) => each.checkVisibility()).flatMap((each) =>
    [each.getBoundingClientRect().left, each.getBoundingClientRect().right]))"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [400, 1400])
def test_all_text_is_readable_and_inside_the_window(browser, planted, width, scheme):
    browser.present(width, scheme)
    for page in "report.html", "diff.html":
        looks = visit(browser, str(planted / page)).execute_script(LOOKS)
        assert browser.execute_script("return innerWidth") == width and len(looks) > 50
        assert (luminance(looks[0][1]) < 0.1) == (scheme == "dark")
        for ink, paper, height, right, element in looks:
            darker, lighter = sorted(map(luminance, [ink, paper]))
            assert (lighter + 0.05) / (darker + 0.05) > 4.5, element
            assert height >= 13 and right <= width, element
        for edges in browser.execute_script(TICKS):
            assert edges == sorted(edges) != []


def test_charts_and_controls_have_names(browser, planted):
    visit(browser, str(planted / "report.html"))
    names = [each.accessible_name for each in shown(browser, "[role=img], input, table, .boxes")]
    assert len(names) > 10 and all(names)
    assert any(re.fullmatch(r"Live bytes of steady_leak over time. It goes from .* to .*", name)
               for name in names)


def test_a_diff_is_a_page_whose_rows_lead_into_the_graph(browser):
    made_up_dump("old", site("cache main", "heap", MIB, 100), site("gone main", "heap", MIB, 30))
    made_up_dump("new", site("cache main", "heap", MIB, 160))
    heapprof("diff", "-o", "diff.html", "old", "new")
    assert heapprof("report", "--base", "old", "new").stdout == Path("diff.html").read_text()
    visit(browser, "diff.html")
    assert texts(browser, "h3") == ["inuse_space: from 130 MiB to 160 MiB (+30 MiB)"]
    assert rows(browser, "#changes") == [
        ["+60 MiB", "+60%", "100 MiB", "160 MiB", "significant", "cache"],
        ["-30 MiB", "-100%", "30 MiB", "0", "significant", "gone"]]
    click(shown(browser, "#changes a")[1])
    assert boxes(browser)[-1].title == "gone: -30 MiB, from 30 MiB to 0"
    click(labelled(browser, ".types button", "inuse_objects"))
    assert texts(browser, "h3") == ["inuse_objects: from 130 to 160 (+30)"]
    heapprof("diff", "--normalize", "-o", "diff.html", "old", "new")
    assert box(visit(browser, "diff.html"), "main").title == "main: 0, from 160 MiB to 160 MiB"


def test_a_profile_of_changes_is_not_shown_as_sizes(browser):
    made_up_profile("change", {(b"grew", b"main"): 300, (b"shrank", b"main"): -100})
    report(browser, "change")
    assert texts(browser, "h2") == ["What changed", "Flame graph of the changes"]
    assert rows(browser, "#changes")[:2] == [["+300 B", "+300 B", "grew"],
                                             ["-100 B", "-100 B", "shrank"]]
    red, _, blue = box(browser, "shrank").colour
    assert box(browser, "shrank").title == "shrank: a change of -100 B" and blue > red


def test_the_live_page_keeps_up_and_keeps_what_the_reader_chose(browser):
    with started(program("live.c"), "deaf", rate=1) as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            visit(browser, f"{server.url}/?pid={host.pid}")
            links = browser.execute_script(
                "return [...document.querySelectorAll('.live a')].map((link) => link.href)")
            assert [link.removeprefix(server.url) for link in links] == ["/debug/pprof/", *(
                path.format(f"?pid={host.pid}") for path in [
                    "/debug/pprof/heap{}", "/debug/pprof/allocs{}", "/metrics{}", "/{}&seconds=30",
                    "/{}&download=1"])]
            click(every(browser, "#leaks > summary")[0])
            click(labelled(browser, ".types button", "alloc_objects"))
            click(every(browser, ".flame input")[0])
            press(browser, "held", Keys.ENTER)
            assert box(browser, "held").title.startswith("held: 1 ")
            print(file=host.stdin, flush=True)
            wait_until(lambda: box(browser, "held").title.startswith("held: 2 "))
            press(browser, "x")
            assert texts(browser, ".flame output") == ["No match"] and rows(browser, "#leaks")
            assert texts(browser, "#functions h2") == ["Functions by alloc_objects"]
        wait_until(lambda: "does not answer" in texts(browser, ".live output")[0])
        assert box(browser, "held").share == 100
        assert all("ERR_CONNECTION" in message for message in browser.errors())
