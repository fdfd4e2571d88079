"""One fault is one finding, which names code that the user can change."""

import re
import shutil

import pytest
from support import pprof
from support.build import PROGRAMS, program, shared_library
from support.command import answer, by_function, heapprof, refusal
from support.process import run, run_plain


def with_libraries(*flags):
    return program("uses_libraries.c", "-lsqlite3", "-lcrypto", *flags)


def run_with_vendor(library_flags, program_flags=()):
    library = shared_library("vendor.c", *library_flags)
    run(program("uses_vendor.c", str(library), *program_flags), rate=1)


def live_bytes(*options):
    sites = answer("leaks", *options)["sites"]
    return {name: sum(site["live_bytes"] for site in sites if site["function"] == name)
            for name in {site["function"] for site in sites}}


def flat(*options):
    return {name: value for name, value in by_function("top", "flat", *options).items() if value}


def printed_stack(*options):
    """The lines under the largest finding."""
    return re.findall(r"^ {6}(\S.*)", heapprof("leaks", "-n", 1, *options).stdout.split(
        "Still live")[0], re.MULTILINE)


def test_a_leaked_database_is_blamed_on_the_call_that_opened_it():
    counted_by_sqlite = int(run(with_libraries(), "databases", rate=1).stdout)
    headers = 8 * by_function("top", "cum", "--sample-index", "inuse_objects")["open_database"]
    # Whether SQLite puts a header on each block depends on how it was built.
    assert live_bytes() in [{"open_database": counted_by_sqlite + extra} for extra in (0, headers)]
    assert answer("churn")["sites"][0]["function"] == "open_database"
    inside, _, site, caller, *_ = printed_stack()
    assert inside.startswith("inside libsqlite3.so")
    assert (site.split()[0], caller.split()[0]) == ("open_database", "databases")
    assert re.search("missing in libsqlite3.* debug package", heapprof("leaks").stdout)


def test_a_leaked_certificate_is_one_finding():
    run(with_libraries(), "certificates", rate=1)
    # OpenSSL sets itself up in the scenario's own first call.
    assert [site["function"] for site in answer("leaks")["sites"]] == ["make_certificate",
                                                                       "certificates"]


def test_a_stripped_program_is_blamed_by_the_library_function_that_it_called():
    run_with_vendor(["-s"], ["-s"])
    assert live_bytes() == {"vendor_make": 8000, "vendor.so": 7000}


def test_a_callback_from_a_library_is_the_users_code():
    run(with_libraries(), "callbacks", rate=1)
    assert live_bytes() == {"keep_row": 3000}


def test_a_program_named_after_a_system_library_does_not_own_it():
    run(shutil.copy(with_libraries(), "./sqlite3"), "databases", rate=1)
    assert set(live_bytes()) == {"open_database"}


def test_a_library_named_after_the_program_is_part_of_it():
    library = shared_library("vendor.c", "-g0", "-Wl,-soname,libuses_vendor.so.1")
    shutil.copy(library, "libuses_vendor.so.1")
    run(program("uses_vendor.c", str(library)), rate=1, env={"LD_LIBRARY_PATH": "."})
    assert live_bytes() == {"allocate_inside": 15_000}


def test_an_interpreter_is_not_blamed_for_the_libraries_that_it_calls():
    run("/usr/bin/python3", "-c", "import os, sqlite3\n"
        "kept = [sqlite3.connect(':memory:') for _ in range(300)]; os._exit(0)", rate=4096,
        env={"HEAPPROF_PYTHON": "off"})
    assert "sqlite" in answer("leaks")["sites"][0]["function"]


@pytest.mark.parametrize("flags", [["-s"], ["-g0"]], ids=str)
def test_a_library_without_lines_is_looked_through_and_answers_for_its_own_thread(flags):
    run_with_vendor(flags)
    assert live_bytes() == {"first_user": 3000, "second_user": 5000, "vendor.so": 7000}
    assert live_bytes().items() <= flat("--blame").items()


@pytest.mark.parametrize("flags", [["-g"], ["-g0"]], ids=str)
def test_a_library_that_is_built_like_the_program_is_the_users(flags):
    run_with_vendor(flags, flags)
    assert live_bytes() == {"allocate_inside": 15_000}
    assert "Names are missing" not in heapprof("leaks").stdout


def test_wrapper_looks_through_frames_without_names():
    run_with_vendor(["-s"])
    found = flat("--wrapper", "^vendor_make$")
    assert (found["first_user"], found["second_user"]) == (3000, 5000)
    assert [value for name, value in found.items() if name.startswith("vendor.so+")] == [7000]


def test_top_suggests_blame_only_where_it_would_help():
    run(with_libraries(), "databases", rate=1)
    assert "--blame" in heapprof("top").stdout
    assert "--blame" not in heapprof("top", "--blame").stdout
    run(with_libraries(), "callbacks", rate=1)
    assert "--blame" not in heapprof("top", "--focus", "keep_row").stdout


def test_list_and_flame_begin_stacks_at_the_site():
    run_with_vendor(["-s"])
    assert by_function("list", "flat", "first_user") == {"first_user": 0}
    assert by_function("list", "flat", "--blame", "first_user") == {"first_user": 3000}
    assert ";main;second_user 5000\n" in heapprof("flame", "--folded", "--blame").stdout


def test_hide_gives_what_pprof_gives():
    run_with_vendor(["-g"])
    hidden = "allocate_inside|vendor_make|second_user"
    ours = flat("--no-symbolize", "--hide", hidden)
    assert (ours["first_user"], ours["main"]) == (3000, 5000)
    theirs = pprof.top(f"-hide={hidden}", "heap.pb.gz")
    assert ours == {name: value for name, value in theirs.items() if value}
    assert flat("--hide", ".") == {}


def test_the_summary_of_run_names_the_site():
    summary = heapprof("run", "--rate", 1, "--", with_libraries(), "databases").stderr
    assert "open_database" in summary and "libsqlite3" not in summary


def test_depth_sets_how_many_frames_are_shown():
    run(with_libraries(), "databases", rate=1)
    whole = [frame["function"] for frame in answer("leaks")["sites"][0]["stack"]]
    assert [line.split()[0] for line in printed_stack("--depth", 0)] == whole
    assert [line.split()[0] for line in printed_stack("--depth", 2)] == [
        "open_database", "databases", "and"]
    for verb in ["leaks", "churn"]:
        assert len(answer(verb, "--depth", 3)["sites"][0]["stack"]) == 3
    assert "<li>_start</li>" in heapprof("report").stdout
    assert "<li>_start</li>" not in heapprof("report", "--depth", 2).stdout
    assert "whole number" in refusal("leaks", "--depth", "deep")


def test_inlined_lambdas_are_named_without_debug_information():
    run(program("like_runtime.cc", "-g0"), "lambdas", rate=1)
    assert live_bytes() == {"lambdas::{lambda()#1}": 10_000, "lambdas::{lambda()#2}": 20_000,
                            "Worker": 30_000}


@pytest.mark.parametrize("flags, name", [
    (["-O"], "{closure passed to thread::spawn}"), (["-O", "-g"], "closures::main::{{closure}}")],
    ids=["without lines", "with lines"])
def test_the_closure_of_a_rust_thread_is_the_only_finding(flags, name):
    run_plain("/usr/bin/rustc", *flags, "-o", "closures", PROGRAMS / "closures.rs")
    run("./closures", rate=1)
    assert live_bytes() == {name: 1_000_000}


def test_what_grows_in_number_is_not_set_aside():
    run(program("like_runtime.cc", "-g0"), "repeats", 40, rate=1)
    found = live_bytes()
    assert set(found) >= {"open_settings", "copy_locale", "set_variable"}
    assert found["open_settings"] > 40 * 4096
    assert live_bytes("--focus", "forget_thread")
    assert "the standard streams' buffers (4 KiB)" in heapprof("leaks").stdout


def test_the_buffer_of_a_single_leaked_stream_is_not_taken_for_a_standard_one():
    run(program("like_runtime.cc", "-g0"), "repeats", 1, rate=1)
    assert live_bytes()["open_settings"] > 4096


def test_what_the_runtime_keeps_once_is_set_aside_and_named():
    run(program("like_runtime.cc", "-g0"), "innocent", rate=1)
    found = answer("leaks")
    assert found["sites"] == [] and found["runtime_bytes"] == answer("top")["total"]
    said = heapprof("leaks").stdout
    for kind in ["standard streams' buffers (8 KiB)", "locale data", "threads", "environment"]:
        assert kind in said
