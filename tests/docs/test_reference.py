"""The docs name all that the product has."""

import re

import pytest
from support.build import BUILD, LIBRARY, ROOT, program
from support.command import heapprof
from support.pprof import pprof
from support.process import run, run_plain

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def verbs():
    return re.findall(r"(?m)^  ([a-z]+)  ", heapprof("--help").stdout)


def options():
    helps = "".join(heapprof(verb, "--help").stdout for verb in verbs())
    return set(re.findall(r"(?m)^  (-\S+)", helps)) - {"--help"}


def variables():
    message = run("true", nonesuch=1, at_exit=0).stderr
    return {f"HEAPPROF_{name}" for name in re.findall(r"\b[A-Z][A-Z_]+(?=,|\.?$)", message)}


def functions():
    return re.findall(r" (heapprof_\w+)", run_plain("nm", "-D", LIBRARY).stdout)


def profile_words():
    run(program("counts.c"), "known", rate=1)
    raw = pprof("-raw", "heap.pb.gz")
    types = re.findall(r"(\w+)/(?:count|bytes)\b", raw)
    return {*types, *re.findall(r"(\w+):\[", raw), *re.findall(r"Comment: #(\w+)=", raw)}


@pytest.mark.parametrize("names, fewest, page, manual", [
    (verbs, 12, "command", "heapprof.1"), (options, 27, "command", "heapprof.1"),
    (variables, 12, "settings", "libheapprof.7"), (profile_words, 20, "profile", "libheapprof.7"),
    (functions, 6, "api", "heapprof.3")])
def test_each_name_has_a_row_in_the_reference_and_the_manual(names, fewest, page, manual):
    names = set(names())
    first_cells = re.findall(r"(?m)^\| (.*?) \|", (ROOT / "docs" / f"{page}.md").read_text())
    assert len(names) >= fewest and names <= set(re.findall(r"`([-\w]+)", " ".join(first_cells)))
    shown = run_plain("man", "--warnings", "-l", BUILD / "man" / manual, env={"MANWIDTH": "150"})
    assert shown.stderr == "" and names <= set(re.findall(r"[-\w]+", shown.stdout))
    # The command's own output has backticks after these words.
    assert not re.search(r"`|\]\(|\|---", re.sub(r"(global|from) `\w+`", "", shown.stdout))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
