"""What the command makes of Python's frames."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
from support.attaching import waiting
from support.build import DATA, LIBRARY
from support.command import answer, heapprof
from support.process import run
from support.python import DEBIAN, SCRIPTS, each_python, extension_path, line_of

LEAKY = SCRIPTS / "leaky.py"


def growing():
    return [site for site in answer("leaks", "heap.pb.gz")["sites"] if site["verdict"] == "growing"]


def check_blamed(python, kind, text):
    heapprof("run", "--rate", "128K", "--", python, LEAKY, kind, env=extension_path(python))
    site = growing()[0]
    assert (site["file"], site["line"], site["kind"]) == (str(LEAKY), line_of(LEAKY, text), "heap")
    # Python's lists of free objects hand a few of those that `tidy` made on to the leak.
    for each in growing():
        assert each["kind"] == "heap" and (each["function"] != "tidy" or each["live_bytes"] < 8e6)
    return heapprof("leaks", "heap.pb.gz").stdout


@each_python
def test_a_growing_dict(python):
    printed = check_blamed(python, "dicts", "kept[key] =")
    assert re.search(r"remember  leaky.py:\d+\n +dicts  leaky.py:\d+\n +<module> ", printed)
    # The list at the end may have the interpreter's own start, where there is no line to blame.
    findings, _ = printed.split("Still live when the process exited")
    assert "_PyEval" not in findings


@each_python
def test_an_extension_that_forgets_to_free(python):
    printed = check_blamed(python, "native", "extension.forget")
    assert re.search(r"make_buffer  extension.c:\d+\n +forget  extension.c:\d+\n +native ", printed)


def test_numpy_arrays():
    assert "ones  numeric.py" in check_blamed(DEBIAN, "arrays", "numpy.ones")


def test_objects_that_the_standard_library_makes():
    assert "loads  __init__.py" in check_blamed(DEBIAN, "parsed", "json.loads")
    (site,) = answer("top", "--blame", "--wrapper", "^parsed$", "-n1", "heap.pb.gz")["sites"]
    assert site["function"] == "<module>"


def test_arenas_point_to_the_line_and_say_what_they_are():
    run(DEBIAN, LEAKY, "parsed")
    site = growing()[0]
    assert (site["kind"], site["line"]) == ("mapping", line_of(LEAKY, "json.loads"))
    assert "HEAPPROF_PYTHON=objects" in heapprof("leaks", "heap.pb.gz").stdout


def test_the_interpreter_shows_on_request_and_source_shows_in_list_and_report():
    run(DEBIAN, LEAKY, "dicts", python="objects")
    folded = ["flame", "--folded", "-o", "-", "heap.pb.gz"]
    assert "<module>;dicts;remember " in heapprof(*folded).stdout
    assert "_PyEval_EvalFrameDefault;<module>;dicts;remember;" in heapprof(
        *folded, "--show-interpreter").stdout
    assert re.search(r"MiB.* kept\[key\] = \{", heapprof("list", "remember", "heap.pb.gz").stdout)
    heapprof("report", "-o", "heap.html", "heap.pb.gz")
    page = Path("heap.html").read_text()
    assert "<q>kept[key] = {" in page and "&lt;module&gt;" in page and "<module>" not in page

    Path("known").write_text("leak:_PyEval_EvalFrameDefault\n")
    assert answer("leaks", "--suppressions", "known", "heap.pb.gz")["growing"] == 0


@pytest.mark.parametrize("starter, blamed", [("bin/tool", "helper.py"), ("bin/mine.py", "mine.py")])
def test_a_launcher_is_not_blamed_for_the_package_that_it_starts(starter, blamed):
    for folder in "bin", "site-packages":
        Path(folder).mkdir()
    Path("site-packages/helper.py").write_text(
        "import os\ndef main():\n  kept = os.urandom(10**7)\n  os._exit(0)\n")
    Path(starter).write_text("import helper\nhelper.main()\n")
    run(DEBIAN, starter, env={"PYTHONPATH": str(Path("site-packages").resolve())})
    (site,) = answer("top", "--blame", "--by", "line", "-n1", "heap.pb.gz")["sites"]
    assert Path(site["file"]).name == blamed


def test_functions_of_one_name_in_two_files_stay_apart():
    for name, size in ("one", 10**7), ("two", 2 * 10**7):
        Path(f"{name}.py").write_text(f"kept = bytes({size})\n")
    run(DEBIAN, "-c", "import one, two, os; os._exit(0)")
    assert [(each["function"], Path(each["file"]).name) for each in
            answer("top", "-n2", "heap.pb.gz")["sites"]] == [
        ("<module>", "two.py"), ("<module>", "one.py")]


@each_python
def test_memory_divides_the_arenas_by_what_is_in_them(python):
    Path("filler.py").write_text("""if True:
        import sys
        def small(): return bytes(100)
        def large(): return bytes(300)
        kept = [(small(), large()) for _ in range(100_000)]
        print("ready", flush=True)
        sys.stdin.read()
        """)
    with waiting(python, "filler.py", preload=[LIBRARY], rate=16384, python="objects") as process:
        printed = heapprof("memory", process.pid).stdout
        assert "cannot tell whether they are lost" in heapprof("scan", process.pid).stderr
    sizes = {name: float(size) for size, name in
             re.findall(r"(?m)^([.\d]+) MiB +\S+%  (small|large)  filler.py", printed)}
    assert sizes == {"small": pytest.approx(13.5, rel=0.2), "large": pytest.approx(32.5, rel=0.2)}


@pytest.mark.parametrize("name", ["version2-python.pb.gz", "version2-python.state.gz"])
def test_the_files_of_this_format_version_still_open(name):
    if "state" in name:
        Path("old.state").write_bytes(gzip.decompress((DATA / name).read_bytes()))
        heapprof("dump", "old.state")
    else:
        shutil.copy(DATA / name, "heap.pb.gz")
    site = growing()[0]
    assert (site["function"], site["file"], site["line"]) == ("remember", "/srv/leaky.py", 12)
    assert answer("top", "--sample-index", "mapped_space", "heap.pb.gz")["total"] < 1 << 20
