"""A stack may lack a name, but never has a wrong one."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.build import compile_to, program
from support.command import heapprof
from support.expected import CERTAIN
from support.hazard import in_namespaces, plugin, unharmed
from support.machine import is_for_arm
from support.pprof import top
from support.process import profile_of, run, run_plain, started
from support.profile import Profile

BUILD_IDS = pytest.mark.parametrize("build_id", ["-Wl,--build-id", "-Wl,--build-id=none"])


def leaks(profile):
    return {(row.frames[0].module, row.frames[0].function): row.values["inuse_objects"]
            for row in profile.rows if row.values["inuse_space"] >= CERTAIN}


def is_offset(function, module):
    return re.fullmatch(rf"{module}\+0x[0-9a-f]+", function)


@BUILD_IDS
def test_libraries_that_follow_each_other_at_one_address_keep_their_names(build_id, rate):
    first, second = (shutil.copy(plugin(f"leak_{name}", build_id), Path.cwd() / f"{name}.so")
                     for name in "ab")
    # With a few seeds, a sample inside dlopen makes the ledger take the address that was vacated.
    profile = unharmed(program("loader.c"), "leak_in_each_and_unload", first, second, first,
                       rate=rate, seed=1)
    assert profile.stdout == "same address\n" * 3
    assert leaks(profile) == {("a.so", "leak_a"): 4, ("b.so", "leak_b"): 2}
    assert top("-sample_index=inuse_objects", "heap.pb.gz")["leak_b"] == 2


@BUILD_IDS
def test_a_library_that_is_rebuilt_and_loaded_again_does_not_lend_its_names(build_id, rate):
    shutil.copy(plugin("leak_a", build_id), "p.so")
    shutil.copy(plugin("leak_b", build_id, "-O0"), "new.so")
    profile = profile_of(program("loader.c"), "leak_in_each_and_unload", "./p.so", "./p.so=new.so",
                         rate=rate)
    by_count = {count: function for (_, function), count in leaks(profile).items()}
    assert is_offset(by_count[1], "p.so") and by_count[2] == "leak_b"
    assert "1 modules show offsets" in profile.warnings[0]


@pytest.mark.emulated
def test_a_rebuild_with_the_same_layout_is_known_by_its_build_id(rate):
    shutil.copy(plugin("leak_a"), "p.so")
    shutil.copy(plugin("leak_b"), "new.so")
    path = Path.cwd() / "p.so"
    profile = profile_of(program("loader.c"), "leak_in_each_and_unload", path, path,
                         f"{path}=new.so", rate=rate)
    assert leaks(profile)["p.so", "leak_b"] == 3


def profile_after(change, build_id, rate):
    """Changes the files of a running host and plugin, and returns the name that each gets."""
    shutil.copy(program("loader.c", build_id), "host")
    shutil.copy(plugin("leak_a", build_id), "p.so")
    with started("./host", "leak_and_wait", "./p.so", rate=rate) as process:
        assert process.stdout.readline() == "ready\n"
        change()
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0
    return {module: function for module, function in leaks(Profile("heap.pb.gz"))}


@BUILD_IDS
def test_a_deleted_program_keeps_its_names(build_id, rate):
    names = profile_after(lambda: [os.remove("host"), os.remove("p.so")], build_id, rate)
    assert names["host"] == "beside_callback" and is_offset(names["p.so"], "p.so")


@BUILD_IDS
def test_a_rebuilt_file_gives_no_names(build_id, rate):
    def rebuild():
        compile_to("new", "loader.c", build_id, "-Dbeside_callback=something_else_").rename("host")
        compile_to("new", "plugin.c", build_id, "-shared", "-fPIC", "-DNAME=leak_b").rename("p.so")

    names = profile_after(rebuild, build_id, rate)
    assert names["host"] == "beside_callback" and is_offset(names["p.so"], "p.so")


def test_a_stripped_file_gives_offsets_and_never_the_nearest_symbol(rate):
    def strip():
        for name in ["host", "p.so"]:
            run_plain("strip", "-o", "new", name)
            os.rename("new", name)

    names = profile_after(strip, "-Wl,--build-id", rate)
    assert is_offset(names["p.so"], "p.so")
    assert names["host"] == "beside_callback" or is_offset(names["host"], "host")


@pytest.mark.emulated
def test_a_moved_library_is_followed(rate):
    assert profile_after(lambda: os.rename("p.so", "q.so"), "-Wl,--build-id", rate) == {
        "host": "beside_callback", "p.so": "leak_a"}


def split_program():
    original = program("dumps.c", "-Wl,--build-id")
    run_plain("objcopy", "--only-keep-debug", original, "app.debug")
    run_plain("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", original, "app")
    return Path.cwd() / "app"


def test_a_linked_debug_file_gives_names_unless_it_is_of_another_build(rate):
    app = split_program()
    assert unharmed(app, "hold", 50, rate=rate).stack("held")[:3] == ("held", "hold", "main")
    run_plain("objcopy", "--only-keep-debug", program("dumps.c", "-Dheld=hild"), "app.debug")
    names = unharmed(app, "hold", 50, rate=rate).flat("alloc_space")
    assert names and all(is_offset(name, "app") for name in names)


def test_a_debug_file_is_found_by_build_id(rate):
    app = split_program()
    build_id = re.search(r"Build ID: (\w+)", run_plain("readelf", "-n", app).stdout)[1]
    os.renames("app.debug", f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    run(*in_namespaces("--mount"), "sh", "-c", f"mount --bind debug /usr/lib/debug; {app} hold 50",
        rate=rate)
    assert Profile("heap.pb.gz").stack("held")[:3] == ("held", "hold", "main")


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_gives_the_same_functions(linker, position, rate):
    linked = program("loader.c", f"-fuse-ld={linker}", position)
    profile = unharmed(linked, "leak_and_wait", plugin("leak_a", f"-fuse-ld={linker}"), rate=rate)
    stack = profile.stack("leak_a")
    assert stack[:4] + stack[-1:] == ("leak_a", "plugin_allocate",
                                      "leak_and_wait", "main", "_start")


@pytest.mark.parametrize("name", [b"with space", b"caf\xe9\xff", "né".encode(), b"new\nline"])
@pytest.mark.parametrize("loader", [[], ["/lib64/ld-linux-x86-64.so.2"]], ids=["kernel", "ld.so"])
def test_any_path_and_either_way_of_starting_give_the_same_functions(loader, name, rate):
    path = shutil.copy(program("dumps.c"), Path.cwd() / os.fsdecode(name))
    profile = unharmed(*loader, path, "hold", 50, rate=rate)
    assert profile.stack("held")[:3] == ("held", "hold", "main")
    shown = name.decode(errors="backslashreplace").replace("\n", r"\x0a")
    assert Path(profile.mappings[0].path).name == profile.facts["command"] == shown
    assert top("heap.pb.gz")["held"] > 0 and profile.period == rate


@pytest.mark.emulated
def test_a_deep_stack_is_cut_and_marked_or_whole(rate):
    profile = unharmed(program("stacks.c"), "deep", 300, rate=rate)
    assert profile.stack("leaf") == ("leaf", *["descend"] * 127, "[truncated]")
    profile = unharmed(program("stacks.c"), "deep", 300, rate=rate, depth=1024)
    assert profile.stack("leaf")[:303] == ("leaf", *["descend"] * 300, "deep", "main")


@pytest.mark.parametrize("own_stack", [0, 1])
@pytest.mark.emulated
def test_a_signal_handlers_stack_goes_on_into_what_it_interrupted(own_stack, rate):
    profile = unharmed(program("stacks.c"), "in_signal_handler", own_stack, rate=rate)
    assert profile.stack("leaf")[:6] == ("leaf", "handler", "[signal]", "trapping",
                                         "in_signal_handler", "main")
    exact = re.search(r"(\w+) T trapping", run_plain("nm", program("stacks.c")).stdout)[1]
    past_trap = 0 if is_for_arm(program("stacks.c")) else 1
    interrupted = profile.rows_of("leaf")[0].frames[3]
    assert interrupted.address % 4096 == (int(exact, 16) + past_trap) % 4096


def test_the_vdso_has_a_name_and_is_not_taken_for_a_missing_file():
    profile = profile_of(program("stacks.c"), "in_vdso")
    stack = profile.stack("leaf")
    assert stack[:4] == ("leaf", "leave_vdso", "[signal]", "[vdso]") and "in_vdso" in stack
    assert profile.warnings == []
    words = heapprof("symbolize", "heap.pb.gz").stderr + heapprof("top", "heap.pb.gz").stderr
    assert "vdso" not in words and "[vdso]" in Profile("heap.pb.gz").stack("leaf")


@pytest.mark.emulated
def test_realigned_and_variable_frames_are_followed(rate):
    assert unharmed(program("stacks.c"), "unusual_frames", rate=rate).stack("leaf")[:5] == (
        "leaf", "with_alloca", "realigned", "unusual_frames", "main")
