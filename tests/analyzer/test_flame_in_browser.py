"""The flame graph as an SVG file, in Chromium and Firefox, by mouse and by keyboard."""

import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.keys import Keys
from support.browser import box, boxes, click, every, labelled, press, shares, texts, visit
from support.command import heapprof, hostile_profile
from support.made_up import MIB, made_up_dump, site

STACKS = "main;parse;grow 600\nmain;parse 100\nmain;print;grow 100\nmain;idle 200\n"
WHOLE = {"all": 100, "main": 100, "idle": 20, "parse": 70, "grow": 60, "print": 10}
SVG = "{http://www.w3.org/2000/svg}"


def flame(browser, *arguments, stacks=STACKS):
    heapprof("flame", "-o", "flame.svg", *(arguments or ["-"]), stdin=stacks)
    return visit(browser, "flame.svg")


def search(browser, text):
    click(every(browser, "input")[0])
    browser.execute_script("document.activeElement.select()")
    press(browser, text)
    return texts(browser, "output")[0]


def focused(browser):
    return browser.execute_script("return document.activeElement.title.split(': ')[0]")


@pytest.mark.parametrize("width", [400, 1400])
def test_a_click_zooms_and_the_button_resets(browser, width):
    browser.present(width, "light")
    assert shares(flame(browser)) == WHOLE
    click(box(browser, "parse").element)
    assert shares(browser) == {"all": 100, "main": 100, "parse": 100, "grow": 86}
    click(labelled(browser, "button", "Reset zoom"))
    assert shares(browser) == WHOLE


def test_the_keyboard_moves_zooms_and_resets(browser):
    click(every(flame(browser), "input")[0])
    press(browser, Keys.TAB, Keys.TAB, Keys.TAB)
    visited = [focused(browser)]
    for key in [Keys.DOWN, Keys.DOWN, Keys.LEFT, Keys.LEFT, Keys.RIGHT, Keys.RIGHT, Keys.DOWN,
                Keys.UP]:
        press(browser, key)
        visited.append(focused(browser))
    assert visited == "all main parse idle idle parse print grow print".split()
    assert texts(browser, ".detail") == ["print: 100 (10.0%)"]
    press(browser, Keys.ENTER)
    assert shares(browser) == {"all": 100, "main": 100, "print": 100, "grow": 100}
    assert focused(browser) == "print"
    press(browser, Keys.ESCAPE)
    assert (shares(browser), focused(browser)) == (WHOLE, "all")


def test_names_are_found_as_typed_and_else_as_expressions(browser):
    flame(browser, stacks="main;operator+ 100\nmain;operator<< 200\nmain;vec::operator[] 300\n"
                          "main;f(int);f(int) 350\nmain;fint 50\n")
    for text, found, said in [
            ("operator+", ["operator+"], "10.0% matched: 100"),
            ("operator[]", ["vec::operator[]"], "30.0% matched: 300"),
            ("F(int)", ["f(int)", "f(int)"], "35.0% matched: 350"),
            ("^f|<<", ["f(int)", "f(int)", "fint", "operator<<"],
             "60.0% matched: 600, as a regular expression"), ("g(", [], "No match")]:
        assert search(browser, text) == said
        assert sorted(each.name for each in boxes(browser) if each.is_found) == found


NEEDLES = "main;large 934000\n" + "".join(f"main;step{number};needle {65 + number % 3}\n"
                                          for number in range(1000)).replace(" 65\n", " 66\n", 1)


@pytest.mark.parametrize("width", [400, 1400])
def test_matches_that_are_too_narrow_to_draw_count_and_can_be_reached(browser, width):
    browser.present(width, "light")
    flame(browser, stacks=NEEDLES)
    assert search(browser, "needle") == "6.6% matched: 66k"
    for _ in range(4):
        marked = [each for each in boxes(browser) if each.is_found]
        if marked[0].name != "needle":
            assert marked[0].name.endswith(" narrow calls")
            click(marked[0].element)
    assert marked[0].name == "needle" and texts(browser, "output") == ["6.6% matched: 66k"]
    search(browser, "needle")
    reached = set()
    for _ in range(3):
        press(browser, Keys.ENTER)
        *_, step, needle = boxes(browser)
        assert needle.title.startswith("needle: 67 ") and needle.share == 100
        reached.add(step.name)
    assert len(reached) == 3


def test_inverting_puts_the_innermost_first_and_callers_merge_all_uses_of_a_function(browser):
    click(labelled(flame(browser), "button", "Invert"))
    inverted = [("all", 0, 100), ("grow", 1, 70), ("idle", 1, 20), ("parse", 1, 10),
                ("parse", 2, 60), ("print", 2, 10), ("main", 2, 20), ("main", 2, 10),
                ("main", 3, 60), ("main", 3, 10)]
    assert [each[:3] for each in boxes(browser)] == inverted
    assert [each[:3] for each in boxes(flame(browser, "--invert", "-"))] == inverted
    click(labelled(browser, "button", "Invert"))
    assert shares(browser) == WHOLE
    click(box(browser, "grow").element)
    click(labelled(browser, "button", "Callers"))
    assert shares(browser) == {"grow": 100, "parse": 86, "print": 14, "main": 86}
    assert box(browser, "grow").title == "grow: 700 (70.0%)"
    assert heapprof("flame", "--invert", "--folded", "-", stdin=STACKS).stdout == (
        "grow;parse;main 600\ngrow;print;main 100\nidle;main 200\nparse;main 100\n")


def redness(browser):
    return {each.name: each.colour[0] - each.colour[2] for each in boxes(browser)}


def test_with_a_base_the_colour_goes_with_the_size_of_a_change_and_noise_is_grey(browser):
    for name, counts in {"old": (4000, 2, 200, 300), "new": (5000, 6, 400, 0)}.items():
        made_up_dump(name, *(site(f"{function} main", "heap", MIB // 64, 32 * count)
                             for function, count in zip(["large", "small", "doubled", "gone"],
                                                        counts)), rate=MIB // 2)
    colours = redness(flame(browser, "--base", "old", "new"))
    assert colours["large"] > colours["doubled"] > 0 > colours["gone"]
    assert box(browser, "large").title == "large: +500 MiB, from 1.95 GiB to 2.44 GiB"
    search(browser, "small")
    press(browser, Keys.ENTER)
    search(browser, Keys.BACKSPACE)
    assert redness(browser)["small"] == 0
    assert box(browser, "small").title == (
        "small: +2 MiB, from 1 MiB to 3 MiB, within sampling noise")


@pytest.mark.parametrize("options", [[], ["--base", "old"]], ids=["sizes", "pair"])
def test_the_still_picture_is_what_the_script_draws(browser, options):
    chance = random.Random(1)
    for name in "old", "new":
        made_up_dump(name, *(site(f"leaf{leaf} é{middle} main", "heap", 1000,
                                  chance.randint(10_000, 30_000))
                             for leaf in range(4) for middle in range(4)), rate=MIB // 2)
    drawn = boxes(flame(browser, *options, "new"))
    picture = ElementTree.parse("flame.svg").getroot()
    assert picture[0].tag == f"{SVG}title" and browser.title == picture[0].text
    assert sorted((each[0].text, each[1].get("fill"), round(float(each.get("width")[:-1])))
                  for each in picture.findall(f"{SVG}g/{SVG}svg")) == sorted(
        (each.title, f"rgb{each.colour}", each.share) for each in drawn)


def test_an_empty_graph_says_so_with_and_without_a_script(browser):
    flame(browser, "--focus", "absent", made_up_dump("one", site("load", "heap", MIB, 1)))
    words = "There is nothing to draw: no stack has any inuse_space."
    assert texts(browser, ".caption") == [words] and f">{words}</text>" in Path(
        "flame.svg").read_text()


@pytest.mark.parametrize("verb, name", [(["flame"], "flame.svg"), (["report"], "report.html"),
                                        (["diff", "hostile.pb.gz"], "diff.html")])
def test_hostile_names_stay_text(browser, verb, name):
    heapprof(*verb, hostile_profile(), "-o", name)
    names = {'</script><script>document.title="taken"</script>', '"><img src=x onerror=x()>',
             "]]>&amp;{{boxes}}"}
    assert names <= set(texts(visit(browser, name), ".box"))
    assert (len(every(browser, "script")), every(browser, "img, parsererror")) == (1, [])
