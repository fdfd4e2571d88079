"""Debug information that is spread over several files is put together, or its lack is reported."""

import contextlib
import functools
import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from support.build import FLAGS, PROGRAMS
from support.command import heapprof
from support.process import run, run_plain

SOURCE = PROGRAMS / "scattered.c"
EXPECTED = [(name, str(SOURCE), number)
            for name in ["innermost", "middle", "main"]
            for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
            if line.endswith(f"; // {name}")]
NAME_ONLY = [("main", None, None)]
IN_ONE_PIECE = "gcc -fno-reorder-functions -fno-reorder-blocks-and-partition"


def build(command):
    """Another unit comes first, so that none of ours starts at offset 0."""
    run_plain(*command.split(), *FLAGS, "-c", PROGRAMS / "plugin.c", SOURCE)
    run_plain("gcc", "-Wl,--build-id", "-o", "app", "plugin.o", "scattered.o", "-ldl")


def frames_and_warnings(*options, **more):
    result = heapprof("leaks", "--json", *options, **more)
    stack = json.loads(result.stdout)["sites"][0]["stack"]
    frames = [(frame["function"], frame.get("file"), frame.get("line")) for frame in stack]
    return frames[:[frame[0] for frame in frames].index("main") + 1], result.stderr.splitlines()


def check_whole(*options, **more):
    assert frames_and_warnings(*options, **more) == (EXPECTED, [])


def check_reported(*words):
    frames, (warning,) = frames_and_warnings()
    assert frames == NAME_ONLY and all(word in warning for word in words), warning


def build_id(path):
    return re.search(r"Build ID: (\w+)", run_plain("readelf", "-n", path).stdout)[1]


@contextlib.contextmanager
def debuginfod_with(path, served_id):
    """Moves the file to a server, and gives the variables that lead there."""
    os.renames(path, f"served/buildid/{served_id}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
               "DEBUGINFOD_CACHE_PATH": str(Path.cwd() / "cache"), "no_proxy": "127.0.0.1"}
        server.shutdown()


def package(tool="dwp"):
    run_plain(tool, "-e", "app", "-o", "app.dwp", time_limit=10)
    for path in Path().glob("*.dwo"):
        path.unlink()


# GNU's dwp knows only DWARF 4, and llvm-dwp 14 can hang on gcc's DWARF 5.
@pytest.mark.parametrize("command, tool", [
    ("gcc -gdwarf-4", "dwp"), (f"{IN_ONE_PIECE} -gdwarf-4", "llvm-dwp"), ("gcc -gdwarf-5", None),
    (f"{IN_ONE_PIECE} -gdwarf-5", None), ("gcc -gdwarf-5 -fdebug-types-section", None),
    ("clang -gdwarf-4", "dwp"), ("clang -gdwarf-5", "llvm-dwp"),
    ("clang -gdwarf-5 -ffunction-sections", "llvm-dwp")])
def test_split_units_are_read_alone_and_from_a_package(command, tool):
    build(f"{command} -gsplit-dwarf")
    run("./app", rate=1)
    check_whole()
    if tool:
        package(tool)
        check_whole()


@pytest.mark.parametrize("name", ["scattered.dwo", "app.dwp"])
def test_split_files_are_found_elsewhere_and_else_reported(name):
    build("gcc -gsplit-dwarf -gdwarf-4")
    run("./app", rate=1)
    if name == "app.dwp":
        package()
    os.renames(name, f"elsewhere/{name}")
    check_reported("scattered.dwo", "app.dwp", "--debug-dir")
    check_whole("--debug-dir", "elsewhere")
    os.renames(f"elsewhere/{name}", f"root{Path.cwd()}/{name}")
    os.rename("app", f"root{Path.cwd()}/app")
    check_whole("--sysroot", "root")


def test_a_package_can_come_from_debuginfod():
    build("gcc -gsplit-dwarf -gdwarf-4")
    run("./app", rate=1)
    package()
    with debuginfod_with("app.dwp", build_id("app")) as variables:
        check_whole(env=variables)


def test_a_profile_that_was_symbolized_without_a_part_can_be_finished_later():
    build("gcc -gsplit-dwarf")
    run("./app", rate=1)
    os.renames("scattered.dwo", "elsewhere/scattered.dwo")
    heapprof("symbolize")
    check_whole("--debug-dir", "elsewhere")


def test_a_split_file_of_another_build_is_reported_and_never_used():
    build("gcc -gsplit-dwarf")
    run("./app", rate=1)
    shutil.copy("plugin.dwo", "scattered.dwo")
    check_reported("scattered.dwo", "another build")


def share_with_dwz(*options, twin="app"):
    shutil.copy(twin, "twin")
    run_plain("dwz", *options, "-m", "common.debug", "-M", "/usr/lib/debug/.dwz/common.debug",
              "app", "twin")
    run("./app", rate=1)
    os.renames("common.debug", "elsewhere/common.debug")


@pytest.mark.parametrize("options", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_the_shared_file_of_dwz_is_found_elsewhere_and_else_reported(options):
    build("gcc")
    share_with_dwz(*options)
    check_reported("/usr/lib/debug/.dwz/common.debug", "--debug-dir")
    check_whole("--debug-dir", "elsewhere")
    os.renames("elsewhere/common.debug", "root/usr/lib/debug/.dwz/common.debug")
    os.renames("app", f"root{Path.cwd()}/app")
    check_whole("--sysroot", "root")


def test_a_shared_file_can_come_from_debuginfod():
    build("gcc")
    share_with_dwz()
    with debuginfod_with("elsewhere/common.debug", build_id("elsewhere/common.debug")) as variables:
        check_whole(env=variables)


def test_a_shared_file_that_has_only_strings_is_read():
    build("gcc")
    Path("other.c").write_text("int innermost(void) { return 0; }")
    run_plain("gcc", "-g", "-shared", "-o", "other.so", "other.c")
    share_with_dwz(twin="other.so")
    assert ".debug_info" not in run_plain("readelf", "-S", "elsewhere/common.debug").stdout
    check_whole("--debug-dir", "elsewhere")


@pytest.mark.parametrize("name", ["app", "scattered.dwo"])
def test_compressed_sections_are_read_or_reported_with_advice_that_works(name):
    build("gcc -gsplit-dwarf")
    run("./app", rate=1)
    run_plain("objcopy", "--compress-debug-sections=zstd", name)
    # Newer releases of libdw read zstd.
    if frames_and_warnings() != (EXPECTED, []):
        check_reported(name, "zstd", "objcopy --decompress-debug-sections")
    for way in ["zlib", "zlib-gnu"]:
        run_plain("objcopy", "--decompress-debug-sections", name)
        check_whole()
        run_plain("objcopy", f"--compress-debug-sections={way}", name)
        check_whole()
