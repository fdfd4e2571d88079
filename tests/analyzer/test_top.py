"""top and list give pprof's values, with honest intervals."""

import gzip
import random
import shutil
import statistics
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support.build import GO_CACHE, PROGRAMS, program
from support.command import answer, by_function, heapprof, made_up_profile, refusal
from support.pprof import pprof, top
from support.process import numbered_dumps, run, run_plain


def check_equals_pprof(path, *options, unit="B"):
    for column in ["flat", "cum"]:
        ours = Counter(by_function("top", column, "--no-symbolize", *options, path))
        assert +ours and +ours == +top(*options, path, column=column, unit=unit)


@pytest.mark.parametrize("sample_type",
                         ["alloc_objects", "inuse_space", "born_space", "peak_space"])
def test_values_equal_pprofs_on_a_real_program(sample_type):
    run("/usr/bin/python3", "-c", "import json, decimal", env={"PYTHONMALLOC": "malloc"}, rate=4096,
        python="off")
    check_equals_pprof("heap.pb.gz", f"-sample_index={sample_type}")


def test_values_equal_pprofs_with_pythons_frames():
    """Unlike pprof, we keep apart the functions of one name in several files."""
    run("/usr/bin/python3", "-c", "import json, decimal", python="objects", rate=4096)
    sites = answer("top", "--no-symbolize", "--show-interpreter", "heap.pb.gz")["sites"]
    counts = Counter(site["function"] for site in sites)
    ours = {site["function"]: site["cum"] for site in sites if counts[site["function"]] == 1}
    theirs = top("heap.pb.gz", column="cum")
    assert ours["_find_and_load"] and all(theirs[name] == cum for name, cum in ours.items() if cum)


def test_values_equal_pprofs_with_inlined_cxx():
    run(program("inlined.cc", "-rdynamic"), "containers", rate=1)
    heapprof("symbolize")
    check_equals_pprof("heap.pb.gz", "-sample_index=alloc_space")


@pytest.mark.parametrize("option", ["-focus=^PyImport", "-ignore=Unicode|Dict"])
def test_filters_equal_pprofs(option):
    run("/usr/bin/python3", "-c", "import json", env={"PYTHONMALLOC": "malloc"}, rate=4096,
        python="off")
    check_equals_pprof("heap.pb.gz", "-sample_index=alloc_space", option)


@pytest.mark.parametrize("options", [[], ["-focus=pool"], ["-ignore=pool"]])
def test_frames_are_dropped_where_a_profile_asks_as_pprof_drops_them(options):
    names = [b"malloc", b"__malloc", b"mallocs", b"pool::get", b"operator new[]", b"rt.call32",
             b"rt.(*heap).grow", b"a::operator()", b"(anonymous namespace)::f", *b"a b c d".split()]
    chance = random.Random(1)
    stacks = {tuple(tuple(chance.sample(names, chance.choice([1, 1, 2, 3])))
                    for _ in range(chance.randint(1, 6))): chance.randint(1, 99)
              for _ in range(400)}
    made_up_profile("p", stacks, keep_frames=rb"rt\.call[0-9]*",
                    drop_frames=rb"(__)?malloc|pool::.*|operator new(\[\])?|rt\.|rt\.c.*|"
                                rb"a::operator\(\)|\(anonymous namespace\)::f")
    check_equals_pprof("p", *options)
    assert answer("top", *options, "p") != answer("top", *options, made_up_profile("p", stacks))


def test_a_converted_gperftools_profile_is_read():
    path = program("counts.c")
    run_plain(path, "known", env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "theirs"})
    pprof("-proto", "-output=named", path, "theirs.0001.heap")
    assert b"tcmalloc::.*" in gzip.decompress(Path("named").read_bytes())
    assert "drop_frames" not in heapprof("top", "named").stderr
    assert by_function("top", "cum", "named")["known"] == 350_000
    pprof("-proto", "-symbolize=none", "-output=bare", path, "theirs.0001.heap")
    assert f"{path} is not used: the profile has no build id and no date" in heapprof(
        "top", "bare").stderr


@pytest.mark.parametrize("which", ["drop_frames", "keep_frames"])
@pytest.mark.parametrize("expression", [
    b"a{30000}{30000}", b"(" * 40 + b"a" + b")+" * 40, rb"(a*)*\1", b".*a" + b"." * 40, b"(?i)a",
    b"a" * 4097, b"a|" * 256 + b"a", b"a.*|" * 33 + b"a"], ids=range(8))
def test_an_expression_that_could_take_any_time_drops_nothing_and_says_so(which, expression):
    made_up_profile("p", {(b"a", b"main"): 1}, **{"drop_frames": b"a", which: expression})
    assert which in heapprof("top", "p").stderr
    assert by_function("top", "flat", "p") == {"a": 1, "main": 0}


def test_gos_profiles_are_read_and_judged():
    run_plain("go", "build", "-o", "profiles", PROGRAMS / "profiles.go",
              env={"GOCACHE": str(GO_CACHE)})
    run_plain("./profiles")
    check_equals_pprof("heap.pb.gz")
    for kind in ["cpu", "mutex", "block"]:
        check_equals_pprof(f"{kind}.pb.gz", unit="ns")
    Path("bare.pb").write_bytes(gzip.decompress(Path("cpu.pb.gz").read_bytes()))
    assert answer("top", "bare.pb") == answer("top", "cpu.pb.gz")
    assert by_function("leaks", "verdict", "heap.pb.gz")["main.hoard"] == "unclear"
    assert by_function("leaks", "verdict", *Path().glob("heap*"))["main.hoard"] == "growing"
    assert by_function("churn", "allocations", "heap.pb.gz")["main.hoard"] > 30_000
    assert "no sample type inuse_space" in refusal("leaks", "cpu.pb.gz")
    assert "<h2>Functions by cpu</h2>" in heapprof("report", "cpu.pb.gz").stdout


def test_95_percent_intervals_hold_the_truth_about_that_often():
    hits = defaultdict(list)
    for seed in range(60):
        lines = run(program("hundred_sites.c", "-lm"), "allocate", seed=seed).stdout.splitlines()
        for kind in ["alloc_space", "alloc_objects"]:
            found = {name.split(".")[0]: bounds for name, bounds in by_function(
                "top", "flat_interval", "--no-symbolize", "--sample-index", kind).items()}
            for name, count, size in map(str.split, lines):
                truth = int(count) * (int(size) if kind == "alloc_space" else 1)
                if name in found:
                    hits[kind, name >= "site_30"].append(found[name][0] <= truth <= found[name][1])
    for kind in ["alloc_space", "alloc_objects"]:
        many, few = (statistics.mean(hits[kind, enough]) for enough in (True, False))
        print(f"{kind}: {many:.1%} with 20 samples or more, {few:.1%} with fewer")
        assert 0.93 <= many <= 0.97 and few >= 0.95


def test_exact_values_and_the_peak_have_no_interval():
    run(program("counts.c"), "known", rate=1)
    assert by_function("top", "flat_interval")["kept"] == [100_000, 100_000]
    assert "interval" not in heapprof("top").stdout
    run(program("sampling.c"), "cycle_of_one_period")
    assert "95% interval" in heapprof("top", "--sample-index=alloc_space").stdout
    report = heapprof("top", "--sample-index=peak_space").stdout
    assert "reads high" in report and "95% interval" not in report


def test_grouping_by_line_file_and_library():
    path = program("counts.c")
    run(path, "known", rate=1)
    source = PROGRAMS / "counts.c"
    line = source.read_text().splitlines().index("MALLOC_SITE(half_kept)") + 1
    first = answer("top", "--by", "line")["sites"][0]
    assert (first["function"], first["file"], first["line"]) == ("half_kept", str(source), line)
    (first,) = answer("top", "--by=file", "-n1")["sites"]
    assert (first["file"], first["flat"]) == (str(source), 350_000)
    assert answer("top", "--by=library")["sites"][0]["library"] == str(path)


def test_cum_sorts_by_it_and_counts_recursion_once():
    made_up_profile("p", {(b"a", b"r", b"r", b"main"): 5, (b"b", b"main"): 7}, first_id=10**12)
    assert list(by_function("top", "flat", "p").items())[:2] == [("b", 7), ("a", 5)]
    assert list(by_function("top", "cum", "--cum", "p").items()) == [
        ("main", 12), ("b", 7), ("a", 5), ("r", 5)]


def test_processes_add_up_and_dumps_of_one_do_not():
    run(program("dumps.c"), "dump_often", 3, at_exit=0)
    run(program("dumps.c"), "dump_often", 2, at_exit=0)
    assert answer("top", *reversed(numbered_dumps()), "heap.pb.gz")["total"] == 5 * 32 << 20


def test_standard_input_is_read():
    assert by_function("top", "flat", "-", stdin="main;a 3\n") == {"a": 3, "main": 0}


def test_list_shows_values_beside_the_source_as_pprof_does():
    run(program("counts.c"), "known", rate=1)
    listing = heapprof("list", "^known$").stdout.splitlines()
    (call,) = [line for line in listing if "kept(KEPT_SIZE);" in line]
    assert call.split()[:3] == ["0", "97.7", "KiB"]
    assert any("for (int i = 0; i < 1000" in line for line in listing)
    heapprof("symbolize")
    assert "97.66kB" in next(line for line in pprof("-list=^known$", "heap.pb.gz").splitlines()
                             if "kept(KEPT_SIZE);" in line)
    assert "no function" in refusal("list", "nonesuch")


def test_list_finds_source_that_has_moved():
    for name in ["counts.c", "scenario.h", "site.h"]:
        shutil.copy(PROGRAMS / name, name)
    run_plain("gcc", "-g", "-D_GNU_SOURCE", f"-I{PROGRAMS}/../../include", "-o", "app", "counts.c")
    run("./app", "known", rate=1)
    Path("moved").mkdir()
    shutil.move("counts.c", "moved")
    assert "--source-dir" in heapprof("list", "^known$").stdout
    assert "kept(KEPT_SIZE);" in heapprof("list", "--source-dir", "moved", "^known$").stdout
