"""The code is laid out as docs/architecture.md says."""

import graphlib
import re

from support.build import BUILD, ROOT
from support.process import run_plain

PAGE = (ROOT / "docs" / "architecture.md").read_text()
SOURCES = sorted([*ROOT.glob("preload/*/*.[ch]"), *ROOT.glob("analyzer/*/*.[ch]")])


def floors():
    """The folders of the page's table, from the top, each with the files that it names."""
    rows = re.findall(r"(?m)^\| `(\w+/\w+)` \|.*\| (.*) \|$", PAGE)
    return {ROOT / folder: re.findall(r"`(.*?)`", starts) for folder, starts in rows}


def module_of(path):
    """A module is a source file and its header, as in "ledger/blocks"."""
    return f"{path.parent.name}/{path.stem}"


def includes():
    graph = {module_of(path): set() for path in SOURCES}
    for path in SOURCES:
        graph[module_of(path)] |= set(re.findall(r'#include "(\w+/\w+)\.h"', path.read_text()))
    return graph


def links():
    """The modules whose functions and variables each one really uses, from the object files."""
    built = {path: BUILD / path.relative_to(ROOT).with_suffix(".o")
             for path in SOURCES if path.suffix == ".c"}
    owners, needs = {}, {}
    for path, object_file in built.items():
        # The build leaves out the files for other processors and other versions of glibc.
        if object_file.exists() or not re.match("machine_|locate_", path.name):
            for line in run_plain("gcc-nm", "-gP", object_file).stdout.splitlines():
                name, kind = line.split()[:2]
                if kind == "U":
                    needs.setdefault(module_of(path), set()).add(name)
                elif path.parent.name != "interpose":
                    # Its functions have libc's names, and a call by such a name is one to libc.
                    owners[name] = module_of(path)
    return {module: {owners[name] for name in names if name in owners}
            for module, names in needs.items()}


def check_downwards_and_without_circles(graph):
    order = [folder.name for folder in floors()]
    assert sum(map(len, graph.values())) > 200
    for module, used in graph.items():
        below = order[order.index(module.split("/")[0]):]
        assert [name for name in used if name.split("/")[0] not in below] == [], module
    # This raises an error that lists the modules of a circle, if there is one.
    graphlib.TopologicalSorter({name: used - {name} for name, used in graph.items()}).prepare()


def test_the_page_lists_every_folder_and_names_only_files_that_exist():
    assert set(floors()) == {path.parent for path in SOURCES}
    for folder, names in floors().items():
        assert [name for name in names if not (folder / name).exists()] == []
    named = re.findall(r"`(\w+/\w+\.[ch])`", PAGE)
    assert len(named) > 10
    assert set(named) <= {f"{path.parent.name}/{path.name}" for path in SOURCES}


def test_includes_point_down_the_floors_and_make_no_circle():
    check_downwards_and_without_circles(includes())


def test_calls_point_down_the_floors_and_make_no_circle():
    check_downwards_and_without_circles(links())


def test_each_sample_type_is_spelt_only_in_the_table():
    table = ROOT / "preload" / "profile" / "schema.c"
    names = re.findall(r'\[SAMPLE_\w+\] = \{("\w+")', table.read_text())
    assert len(names) >= 8
    assert [path for path in SOURCES if any(name in path.read_text() for name in names)] == [table]
