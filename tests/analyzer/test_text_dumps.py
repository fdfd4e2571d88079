"""Heap dumps in text, as jemalloc, gperftools and Go really write them."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest
from support.build import GO_CACHE, PROGRAMS, program
from support.command import answer, by_function, heapprof, refusal
from support.pprof import pprof, top
from support.process import run_plain

SOURCE = "other_profilers.cc"
RATE = 1 << 16
LIVE = {"small_blocks": 100_000 * 256, "arrays": 100 << 17, "enlarged": 4 << 20}
ALLOCATED = {**LIVE, "short_lived": 10_000 << 12, "enlarged": 5 << 20}


def jemalloc(*command, options="", preload="libjemalloc.so.2"):
    """Returns the dump that is written at exit."""
    pid = run_plain(*command, env={"LD_PRELOAD": preload, "MALLOC_CONF": (
        f"prof:true,prof_final:true,prof_prefix:je,lg_prof_sample:16{options}")}).pid
    (path,) = Path().glob(f"je.{pid}.*.f.heap")
    return str(path)


def gperftools(*command, **variables):
    run_plain(*command, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "gp", **variables})
    return str(max(Path().glob("gp.*.heap")))


def tcmalloc(rate=RATE):
    path = program(SOURCE, "-DTCMALLOC", "-ltcmalloc")
    run_plain(path, env={"TCMALLOC_SAMPLE_PARAMETER": str(rate)})
    return path


def go(*arguments):
    run_plain("go", "build", "-o", "text_heap", PROGRAMS / "text_heap.go",
              env={"GOCACHE": str(GO_CACHE)})
    run_plain("./text_heap", *arguments)
    return "go.txt"


def flat(path, *options):
    return {name: value for name, value in by_function("top", "flat", "-n0", *options, path).items()
            if value}


def cumulative(tool, path, dump, sample_type):
    """What jeprof or google-pprof finds under each function."""
    report = run_plain(tool, "--text", "--show_bytes", f"--{sample_type}", path, dump).stdout
    return {words[5]: int(words[3]) for words in map(str.split, report.splitlines()[1:])}


def check_near(found, truth, rate=RATE):
    """Allows five standard deviations."""
    for name, value in truth.items():
        assert abs(found[name] - value) <= 5 * (value * rate) ** 0.5, name


@pytest.mark.parametrize("shift", [pytest.param(0, marks=pytest.mark.full), 16])
def test_jemallocs_dump_has_jeprofs_values(shift):
    path = program(SOURCE)
    dump = jemalloc(path, options=f",prof_accum:true,lg_prof_sample:{shift}")
    for sample_type, truth in [("inuse_space", LIVE), ("alloc_space", ALLOCATED),
                               ("alloc_objects", ALLOCATED)]:
        ours = flat(dump, "--sample-index", sample_type)
        theirs = cumulative("jeprof", path, dump, sample_type)
        assert all(abs(ours[name] - theirs[name]) <= 2 for name in truth)
        if sample_type.endswith("space"):
            check_near(ours, truth, 1 << shift)


def test_gperftools_heap_profile_is_exact():
    path = program(SOURCE)
    dump = gperftools(path)
    for sample_type, truth in [("inuse_space", LIVE), ("alloc_space", ALLOCATED)]:
        for found in [flat(dump, "--sample-index", sample_type),
                      cumulative("google-pprof", path, dump, sample_type),
                      top(f"-sample_index={sample_type}", dump)]:
            assert {name: found[name] for name in truth} == truth
    assert heapprof("top", dump).stdout.startswith(f"{dump}, exact\n")


def test_tcmallocs_sample_has_google_pprofs_values():
    path = tcmalloc()
    for sample_type in ["inuse_objects", "inuse_space"]:
        ours = flat("sample.heap", "--sample-index", sample_type)
        theirs = cumulative("google-pprof", path, "sample.heap", sample_type)
        assert all(abs(ours[name] - theirs[name]) <= 1 for name in LIVE)
    check_near(ours, LIVE)
    # Go's pprof rounds each block down.
    assert ours["arrays"] == pytest.approx(top("sample.heap", column="cum")["arrays"], abs=100)


def test_tcmallocs_growth_is_not_taken_for_live_memory():
    path = tcmalloc()
    ours = flat("growth.heap")
    assert ours["main"] >= 32 << 20
    assert by_function("top", "cum", "growth.heap")["main"] == cumulative(
        "google-pprof", path, "growth.heap", "inuse_space")["main"]
    result = heapprof("leaks", "growth.heap", status=2)
    assert "not what is live" in result.stderr and "no sample type inuse_space" in result.stderr


def test_a_sample_that_was_turned_off_says_so():
    tcmalloc(rate=0)
    assert "Set TCMALLOC_SAMPLE_PARAMETER" in refusal("top", "sample.heap")


def test_allocations_that_were_not_counted_are_not_shown_as_counted():
    tcmalloc()
    for dump in ["sample.heap", jemalloc(program(SOURCE))]:
        assert "no sample type alloc_objects" in heapprof("churn", dump, status=2).stderr


@pytest.mark.parametrize("arguments", [[], ["exact"]])
def test_gos_text_says_what_its_pprof_file_says(arguments):
    dump = go(*arguments)
    theirs = top("-sample_index=inuse_space", "text_heap", dump, column="cum")["main.hoard"]
    assert by_function("top", "cum", dump)["main.hoard"] == pytest.approx(theirs, abs=30)
    os.remove("text_heap")
    for sample_type in ["inuse_space", "alloc_objects"]:
        text, binary = (flat(path, "--sample-index", sample_type) for path in [dump, "go.pb.gz"])
        for name in {"main.block", "main.hoard"} & {*binary}:
            assert text[name] == pytest.approx(binary[name], abs=30)
    check_near(flat(dump), {"main.block": 20_000 * 2048}, 1 if arguments else 1 << 19)
    heapprof("symbolize", "-o", "new.pb.gz", dump)
    assert flat("new.pb.gz") == flat(dump)
    result = heapprof("list", "main.block", dump)
    assert re.search(r"MiB.* return make", result.stdout) and result.stderr == ""


def test_every_verb_takes_a_dump():
    dump = jemalloc(program(SOURCE), options=",prof_accum:true")
    result = heapprof("top", dump)
    assert "sampled every 64 KiB" in result.stdout and "95% interval" in result.stdout
    assert "no build ids" in result.stderr and len(result.stderr.splitlines()) == 1
    assert re.search(r"MiB.*// the small blocks", heapprof("list", "small_blocks", dump).stdout)
    assert set(by_function("leaks", "verdict", dump).values()) == {"unclear"}
    assert answer("churn", dump)["sites"][0]["function"] == "small_blocks"
    assert "main;arrays " in heapprof("flame", "--folded", dump).stdout
    assert "small_blocks" in heapprof("report", dump).stdout
    assert "small_blocks" in heapprof("diff", dump, gperftools(program(SOURCE))).stdout
    heapprof("check", "--max-inuse=60M", dump)
    heapprof("check", "--max-inuse=30M", dump, status=1)


def test_symbolize_converts_a_dump_and_leaves_it_alone():
    dump = jemalloc(shutil.copy(program(SOURCE), "./app"))
    text, expected = Path(dump).read_text(), flat(dump)
    assert "with -o" in refusal("symbolize", dump)
    assert "no build ids" in heapprof("symbolize", "-o", "new.pb.gz", dump).stderr
    os.remove("app")
    assert Path(dump).read_text() == text and flat("new.pb.gz") == expected
    assert top("new.pb.gz")["arrays"] == expected["arrays"]
    assert re.search(r"MB.*// the small blocks", pprof("-list=small_blocks", "new.pb.gz"))


def test_an_allocator_that_is_linked_in_has_no_frames():
    ours = flat(jemalloc(program(SOURCE, "-l:libjemalloc_pic.a"), preload=""))
    check_near(ours, LIVE)
    run_plain(program(SOURCE, "-DTCMALLOC", "-l:libtcmalloc.a", "-lunwind"),
              env={"TCMALLOC_SAMPLE_PARAMETER": str(RATE)})
    check_near(flat("sample.heap"), LIVE)


@pytest.mark.full
@pytest.mark.parametrize("flags", [["-no-pie"], ["-fuse-ld=lld"], ["-Wl,--build-id=none"]],
                         ids=lambda flags: flags[0])
def test_names_are_found_however_the_program_was_linked(flags):
    ours = flat(gperftools(shutil.copy(program(SOURCE, *flags), "./my app")))
    assert {name: ours[name] for name in LIVE} == LIVE


@pytest.mark.parametrize("age", [-100, 100])
def test_a_rebuilt_program_gives_no_names(age):
    dump = gperftools(shutil.copy(program(SOURCE), "./app"))
    shutil.copy(program(SOURCE, "-DREBUILT"), "./app")
    os.utime("app", (0, os.stat(dump).st_mtime + age))
    assert "app is not used: it is another build" in heapprof("top", dump).stderr
    assert all(re.match(r"(app|lib.*)\+0x", name) for name in flat(dump))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=range(2))
def test_a_program_from_another_machine_can_be_pointed_out(flags):
    dump = gperftools(shutil.copy(program(SOURCE, *flags), "./app"))
    os.remove("app")
    assert "app is missing" in heapprof("top", dump).stderr
    for option, folder, inside in [("--debug-dir", "flat", ""), ("--sysroot", "root", os.getcwd())]:
        os.makedirs(folder + inside)
        copy = shutil.copy(program(SOURCE, *flags), f"{folder}{inside}/app")
        os.utime(copy, (0, os.stat(dump).st_mtime + 100))
        result = heapprof("list", "small_blocks", option, folder, dump)
        assert re.search(r"MiB.*// the small blocks", result.stdout)
        assert "app is newer than the dump" in result.stderr


def test_a_stripped_program_is_named_by_what_it_exports():
    ours = flat(gperftools(program(SOURCE, "-s", "-rdynamic")))
    assert {name: ours[name] for name in LIVE} == LIVE


def test_a_frame_that_a_signal_interrupted_does_not_discredit_the_program():
    dump = jemalloc(program(SOURCE), "signal")
    assert "not used" not in heapprof("top", dump).stderr
    assert by_function("top", "cum", dump)["spin"] == flat(dump)["handler"] == 8 << 20


def leaking_series(profiler):
    if profiler == "jemalloc":
        jemalloc(program(SOURCE), "leak", options=",lg_prof_interval:23")
    else:
        gperftools(program(SOURCE), "leak", HEAP_PROFILE_INUSE_INTERVAL=str(8 << 20))
    return sorted(Path().glob("*.heap"),
                  key=lambda path: int(re.findall(r"\.(\d+)", path.name)[-1]))


@pytest.mark.parametrize("profiler", ["jemalloc", "gperftools"])
def test_numbered_dumps_are_a_series(profiler):
    dumps = leaking_series(profiler)
    assert len(dumps) > 10
    assert answer("top", *reversed(dumps)) == answer("top", dumps[-1])
    for index, dump in enumerate(dumps):
        os.utime(dump, (0, 1e9 + 60 * (index // 2)))
    verdicts = by_function("leaks", "verdict", *reversed(dumps))
    assert verdicts["leak"] == "growing" and verdicts["arrays"] != "growing"
    result = heapprof("leaks", *dumps)
    assert f"{len(dumps)} dumps" in result.stdout and "dates of the files" in result.stderr


def test_a_series_that_has_lost_its_dates_is_refused():
    dumps = leaking_series("gperftools")
    os.utime(dumps[3], (0, 1e9))
    assert "gp.0004.heap is older than gp.0003.heap" in refusal("leaks", *dumps)
    for dump in dumps:
        os.utime(dump, (0, 1e9))
    assert "have the same date" in refusal("leaks", *dumps)


def test_dumps_of_two_processes_are_added_up_and_are_no_series():
    dumps = [jemalloc(program(SOURCE)) for _ in range(2)]
    total = sum(flat(dump)["arrays"] for dump in dumps)
    assert by_function("top", "flat", *dumps)["arrays"] == total
    assert "different processes" in refusal("leaks", *dumps)


WRITERS = {"jemalloc": lambda: jemalloc(program(SOURCE)), "go": go,
           "gperftools": lambda: gperftools(program(SOURCE))}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_dump_is_read_however_it_was_saved(writer):
    dump = WRITERS[writer]()
    text, expected = Path(dump).read_text(), flat(dump)
    for content in [gzip.compress(text.encode()), text.replace("\n", "\r\n").encode("utf-8-sig"),
                    text.encode("utf-16"), b"\n " + text.expandtabs().strip().encode()]:
        Path("saved").write_bytes(content)
        assert flat("saved") == expected
    assert by_function("top", "flat", "-", stdin=text).items() >= expected.items()
    Path("twice").write_text(text + text)
    assert "damaged" in refusal("top", "twice")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_truncated_dump_is_refused_unless_nothing_is_lost(writer):
    dump = WRITERS[writer]()
    text = Path(dump).read_text()
    whole = heapprof("flame", "--folded", "--no-symbolize", dump).stdout
    for end in [match.end() - cut for match in re.finditer("\n", text) for cut in (0, 3)][2:200:7]:
        result = heapprof("flame", "--folded", "--no-symbolize", "-", stdin=text[:end], status=None)
        assert result.stdout == whole or (result.returncode == 2 and "truncated" in result.stderr)


def test_rows_that_gperftools_left_out_still_count():
    dump = gperftools("/usr/bin/python3", "-c", "import json, sqlite3, ssl", PYTHONMALLOC="malloc")
    allocated = int(re.search(r"(\d+)\]", Path(dump).read_text())[1])
    assert answer("top", "--sample-index=alloc_space", dump)["total"] == allocated
    assert flat(dump, "--sample-index=alloc_space")["[overflow]"] > 0
    assert "cut to 1 MiB" in heapprof("top", dump).stderr


MAP = "\nMAPPED_LIBRARIES:\n1000-2000 rw-p 00000000 00:00 0 [stack]\n"


@pytest.mark.parametrize("text, cause", [
    ("heap profile: 1: 2 [1: 2] @ fragmentation\n", "line 1 is not the header"),
    ("heap profile: 1: 2 [1: 2] @ heap/0\n", "MemProfileRate"),
    ("heap profile: 1: 2 [1: 2] @ heapprofile\n0: 2 [1: 2] @ 0x1" + MAP, "line 2"),
    ("heap profile: 1: 2 [1: 2] @ heapprofile\n1: 2 [1: 2] @ main" + MAP, "line 2"),
    ("heap profile: 1: 2 [1: 2] @ heapprofile\n1: 2 [1: 2] @" + " 0x1" * 20000 + MAP, "limit"),
    ("heap_v2/512\nt*: 1: 2 [0: 0]\n@ 0x1\n@ 0x2\nt*: 1: 2 [0: 0]" + MAP, "line 4"),
    (f"heap_v2/{2**62}\nt*: 1: 2 [0: 0]\n@ 0x1\nt*: 9: 9 [0: 0]" + MAP, "more than any process")],
    ids=range(7))
def test_a_bad_dump_gets_one_line_with_the_cause(text, cause):
    assert cause in refusal("top", "-", stdin=text)
