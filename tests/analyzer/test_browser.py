"""The flame graph and the report, in headless Chromium, with real clicks."""

import re
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from support.build import program
from support.command import heapprof, hostile_profile
from support.process import numbered_dumps, run

STACKS = "main;parse;grow 600\nmain;parse 100\nmain;print;grow 100\nmain;idle 200\n"


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    for argument in ["--headless", "--no-sandbox", "--disable-dev-shm-usage",
                     "--window-size=1200,900", "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def page(chromium):
    def show(*command, name, **options):
        heapprof(*command, "-o", name, **options)
        chromium.get(Path(name).resolve().as_uri())
        return chromium

    yield show
    assert chromium.get_log("browser") == []


def every(scope, selector):
    return scope.find_elements(By.CSS_SELECTOR, selector)


def shown(scope, selector):
    return [element for element in every(scope, selector)
            if element.parent.execute_script("return arguments[0].checkVisibility()", element)]


def boxes(scope):
    """The rectangles on view, by name; of several with one name, the first."""
    return {every(box, "text")[0].get_attribute("textContent"): every(box, "rect")[0]
            for box in reversed(shown(scope, ".box"))}


def shares(scope):
    widths = {name: box.rect["width"] for name, box in boxes(scope).items()}
    return {name: round(100 * width / widths["all"]) for name, width in widths.items()}


def test_a_click_zooms_and_the_button_resets(page):
    graph = page("flame", "-", name="flame.svg", stdin=STACKS)
    whole = {"all": 100, "main": 100, "idle": 20, "parse": 70, "grow": 60, "print": 10}
    assert shares(graph) == whole
    boxes(graph)["parse"].click()
    assert shares(graph) == {"all": 100, "main": 100, "parse": 100, "grow": 86}
    every(graph, "button")[0].click()
    assert shares(graph) == whole


def test_search_marks_matches_and_counts_nested_ones_once(page):
    graph = page("flame", "-", name="flame.svg", stdin=STACKS)
    (field,) = every(graph, "input")
    webdriver.ActionChains(graph).click(field).send_keys("gr(o|x)w|parse").perform()
    assert len(every(graph, ".found")) == 3 and every(graph, "output")[0].text == "80.0% matched"


def test_with_a_base_growth_is_red_and_what_has_gone_is_blue(page):
    Path("old").write_text("main;parse;grow 100\nmain;gone 300\nmain;idle 200\n")
    graph = page("flame", "--base", "old", "-", name="flame.svg", stdin=STACKS)
    colours = {name: bytes.fromhex(box.get_attribute("fill")[1:])
               for name, box in boxes(graph).items()}
    assert {name: (red > blue) - (red < blue) for name, (red, _, blue) in colours.items()} == {
        "all": 1, "main": 1, "parse": 1, "grow": 1, "print": 1, "gone": -1, "idle": 0}


@pytest.mark.parametrize("verb, name", [("flame", "flame.svg"), ("report", "report.html")])
def test_hostile_names_stay_text(verb, name, page):
    document = page(verb, hostile_profile(), name=name)
    assert {'</script><script>document.title="taken"</script>', '"><img src=x onerror=x()>',
            "]]>&amp;{{boxes}}"} <= set(boxes(document))
    assert (len(every(document, "script")), every(document, "img, parsererror")) == (1, [])


@pytest.fixture
def report(page):
    run(program("planted.c", "-rdynamic"), "service", 1, seed=1, at_exit=0)
    return page("report", *numbered_dumps(), name="report.html")


def test_the_report_opens_with_its_findings_and_needs_no_network(report):
    assert [section.get_attribute("id") for section in shown(report, "section")] == [
        "findings", "timeline", "flames", "leaks", "churn", "births", "live-sizes", "sizes",
        "functions"]
    findings = every(report, "#findings")[0].text
    assert "steady_leak" in findings and "startup_table" not in findings
    assert "startup_table" in every(report, "#leaks")[0].text
    assert len(every(report, "#timeline polygon")) == 7
    line, layer = (every(report, f"#timeline {shape}")[0].get_attribute("points").split()
                   for shape in ("polyline", "polygon"))
    assert len(line) >= 6 and line[-1].split(",")[0] == layer[len(layer) // 2].split(",")[0]
    assert report.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_sample_type_switches_the_graph_and_the_table(report):
    assert "pure_churn" not in boxes(report) and "queue" in boxes(report)
    next(button for button in every(report, "nav button") if button.text == "alloc_space").click()
    boxes(report)["pure_churn"].click()
    assert shares(report)["pure_churn"] == 100 and "queue" not in boxes(report)
    assert [title.text for title in shown(report, "#functions h2")] == ["Functions by alloc_space"]


def test_tables_sort_by_value_and_stacks_unfold(report):
    def column(number):
        return every(report, f"#leaks td:nth-child({number})")

    heading = every(report, "#leaks th")
    for descending in (True, False):
        heading[1].click()
        values = [float(cell.get_attribute("data-order")) for cell in column(2)]
        assert len(values) > 5 and values == sorted(values, reverse=descending)
    heading[-1].click()
    assert [cell.text for cell in column(6)] == sorted(cell.text for cell in column(6))
    assert any(re.fullmatch("▁[▁-█]{10}█", cell.text) for cell in column(5))
    assert not shown(report, "#leaks li")
    every(report, "#leaks summary")[0].click()
    assert any("service" in frame.text for frame in shown(report, "#leaks li"))


def luminance(colour):
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    return sum(weight * (value / 12.92 if value < 0.04045 else ((value + 0.055) / 1.055)**2.4)
               for weight, value in zip([0.2126, 0.7152, 0.0722], channels))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_in_both_schemes(scheme, report):
    report.execute_cdp_cmd("Emulation.setEmulatedMedia",
                           {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    paper = luminance(every(report, "body")[0].value_of_css_property("background-color"))
    assert (paper < 0.1) == (scheme == "dark")
    for selector in ["h2", "td .bad", "td .good", "td .doubtful", ".faint", ".remark"]:
        ink = luminance(every(report, selector)[0].value_of_css_property("color"))
        assert (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05) > 4.5, selector
