"""Source lines and inlined frames, from wherever the debug information is."""

import functools
import http.server
import os
import re
import resource
import shutil
import threading
from pathlib import Path

import pytest
from support.build import FLAGS, PROGRAMS, program
from support.command import answer, by_function, heapprof, made_up_profile, refusal
from support.pprof import pprof, top
from support.process import run, run_plain
from support.profile import Profile

SOURCE = PROGRAMS / "inlined.cc"
EXPECTED = [(name, str(SOURCE), number)
            for name in ["innermost", "middle", "outer"]
            for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
            if line.endswith(f"; // {name}")]


def test_pprof_tells_how_to_get_lines_until_the_profile_has_them():
    run(program("counts.c"), "known", rate=1)
    banner = run_plain("go", "tool", "pprof", "heap.pb.gz", env={"PPROF_TMPDIR": "."})
    assert "heapprof symbolize" in banner.stdout + banner.stderr
    (hint,) = re.findall(r"-list, first run: heapprof (.*)", pprof("-top", "heap.pb.gz"))
    assert heapprof("top").stderr == ""
    heapprof(*hint.replace("FILE", "heap.pb.gz").split())
    assert re.search(r"B +\d+:.*dropped\(3000\)",
                     pprof("-sample_index=alloc_space", "-list=^known$", "heap.pb.gz"))
    assert "symbolize" not in pprof("-top", "heap.pb.gz")


def innermost_frames(*options, **more):
    stack = answer("leaks", *options, **more)["sites"][0]["stack"]
    return [(frame["function"], frame.get("file"), frame.get("line")) for frame in stack[:3]]


@pytest.mark.parametrize("build", [
    "g++", "g++ -gdwarf-4", "g++ -no-pie", "g++ -gz", "g++ -flto", "g++ -gsplit-dwarf",
    "g++ -fuse-ld=mold", "clang++", "clang++ -fuse-ld=lld", "g++ -Wl,--build-id=none"])
def test_lines_and_inlined_frames_are_right(build):
    run_plain(*build.split(), "-std=c++17", *FLAGS, "-o", "app", SOURCE)
    run("./app", "outer")
    assert innermost_frames() == EXPECTED
    heapprof("symbolize")
    os.remove("app")
    assert innermost_frames() == EXPECTED
    assert re.search(r"32MB +32MB +\d+: +void \*volatile block",
                     pprof("-list=innermost", "heap.pb.gz"))


@pytest.mark.parametrize("flag", ["-gdwarf-5", "-gdwarf-4", "-flto", "-gsplit-dwarf"])
def test_inlined_local_functions_and_lambdas_keep_their_scopes(flag):
    run_plain("g++", "-std=c++17", *FLAGS, flag, "-o", "app", PROGRAMS / "local_names.cc")
    run("./app", "local_names", rate=1)
    heapprof("symbolize")
    expected = {"(anonymous namespace)::load": 1001, "(anonymous namespace)::Shelf::load": 1002,
                "shop::load": 1003, "shop_load": 1004, "shop::open::{lambda}::operator()": 1005,
                "local_names::{lambda}::operator()": 1006}
    for values in [by_function("top", "flat"), top("heap.pb.gz")]:
        assert {name: size for name, size in values.items() if 1000 < size < 2000} == expected


def test_symbolize_changes_nothing_else():
    run(program("inlined.cc"), "containers", rate=1)
    os.chmod("heap.pb.gz", 0o640)
    before, header = Profile("heap.pb.gz"), Path("heap.pb.gz").read_bytes()[10:100]
    heapprof("symbolize")
    after = Profile("heap.pb.gz")
    assert [row[1:] for row in after.rows] == [row[1:] for row in before.rows]
    assert (after.facts, after.period, after.units, after.mappings, after.default_type) == (
        before.facts, before.period, before.units, before.mappings, before.default_type)
    assert Path("heap.pb.gz").read_bytes()[10:100] == header
    assert os.stat("heap.pb.gz").st_mode & 0o777 == 0o640
    heapprof("symbolize", "-o", "again.pb.gz")
    assert Profile("again.pb.gz").rows == after.rows


@pytest.fixture
def build_id():
    """Profiles a stripped program and returns its build id. Its debug half is hidden/app.debug."""
    original = program("inlined.cc", "-Wl,--build-id")
    os.mkdir("hidden")
    run_plain("objcopy", "--only-keep-debug", original, "hidden/app.debug")
    run_plain("objcopy", "--strip-all", "--add-gnu-debuglink=hidden/app.debug", original, "app")
    run("./app", "outer")
    assert innermost_frames()[0][0].startswith("app+0x")
    return Profile("heap.pb.gz").mappings[0].build_id


@pytest.mark.parametrize("place, options, keeps_program", [
    ("app.debug", [], True), (".debug/app.debug", [], True),
    ("d/app.debug", ["--debug-dir", "d"], False), ("d/app", ["--debug-dir", "d"], False),
    ("d/{by_id}", ["--debug-dir", "d"], False), ("r{here}/app", ["--sysroot", "r"], False),
    ("r/usr/lib/debug/{by_id}", ["--sysroot", "r"], False)])
def test_split_debug_files_are_found(place, options, keeps_program, build_id):
    os.renames("hidden/app.debug", place.format(
        by_id=f".build-id/{build_id[:2]}/{build_id[2:]}.debug", here=Path.cwd()))
    if not keeps_program:
        os.remove("app")
    assert innermost_frames(*options) == EXPECTED


def test_debuginfod_is_asked_when_its_variable_is_set(build_id):
    os.renames("hidden/app.debug", f"served/buildid/{build_id}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        frames = innermost_frames(env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                                       "DEBUGINFOD_CACHE_PATH": str(Path.cwd() / "cache"),
                                       "no_proxy": "127.0.0.1"})
        server.shutdown()
    assert frames == EXPECTED


def test_another_build_is_reported_and_never_used():
    shutil.copy(program("inlined.cc"), "app")
    run("./app", "outer")
    shutil.copy(program("inlined.cc", "-O0"), "app")
    result = heapprof("top")
    assert "app is not used: its build id is" in result.stderr and "innermost" not in result.stdout
    assert innermost_frames()[0] == ("outer", None, None)


def test_a_symbolize_that_fails_leaves_its_input_whole():
    run(program("inlined.cc"), "outer")
    before, files = Path("heap.pb.gz").read_bytes(), os.listdir()
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))}
    assert "heap.pb.gz: cannot write: File too large" in refusal("symbolize", popen=limit)
    assert "nowhere" in refusal("symbolize", "--debug-dir", "nowhere")
    assert (Path("heap.pb.gz").read_bytes(), os.listdir()) == (before, files)


@pytest.mark.parametrize("symbol, name", [
    ("_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_iteratorIPiS1_EEDpOT_",
     "std::vector::_M_realloc_insert"),
    ("_ZN12_GLOBAL__N_14loadEv", "(anonymous namespace)::load"),
    ("_ZlsIiER1AS1_T_", "operator<<"), ("_ZN1AltERKS_", "A::operator<"),
    ("_ZZ4mainiENKUliE_clEi", "main::{lambda(int)#1}::operator()"),
    ("_ZN4shop4cart3add17h8466703adaeeb18cE", "shop::cart::add"),
    ("_RNvNtCsgEmfK2I1SDS_4core3fmt5write", "core::fmt::write"),
    ("_RINvCs1_4shop4growmEB2_", "shop::grow"), ("_Znot", "_Znot"), ("plain", "plain")])
def test_names_are_demangled(symbol, name):
    assert by_function("top", "flat", made_up_profile("p", {(symbol.encode(),): 1})) == {name: 1}
