"""Whatever a program does to its interpreter, it runs as it would without us."""

import re
from pathlib import Path

import pytest
from support.build import program
from support.process import numbered_dumps, run, run_plain
from support.profile import Profile
from support.python import (DEBIAN, SCRIPTS, configuration, each_python, each_python_with_lock,
                            extension_path, python_frames, shared_python, total_at)

HAZARDS = SCRIPTS / "hazards.py"
MODULES = """array asyncgen bytes class code collections contextlib coroutines ctypes dataclasses
    decimal deque dict exceptions frame functools gc generators itertools json list mmap pickle re
    set sys_settrace threading traceback tracemalloc weakref""".split()


def survive(python, name, *options, rate=1, **settings):
    result = run(python, "-W", "ignore", *options, HAZARDS, name, rate=rate, python="objects",
                 env=extension_path(python), **settings)
    assert result.stderr == ""
    profile = Profile("heap.pb.gz")
    assert profile.warnings == []
    return profile


def forgotten(profile):
    return [row for row in profile.rows
            if row.frames[0].function == "make_buffer" and row.values["inuse_space"]]


@each_python
def test_daemon_threads_allocate_while_it_ends(python):
    for _ in range(10):
        profile = survive(python, "daemon_threads", "-S", rate=256)
    assert {python_frames(row)[0].function for row in profile.rows_of("make_buffer")
            if python_frames(row)} == {"<lambda>"}


@each_python
def test_a_forked_child_has_its_own_frames(python):
    survive(python, "forks", rate=4096)
    sites = [python_frames(row)[0].function for path in numbered_dumps()
             for row in forgotten(Profile(path))]
    assert sites == ["forks"] * 5


@each_python
def test_subinterpreters(python):
    profile = survive(python, "subinterpreters", rate=1024)
    assert profile.total("inuse_space") < profile.total("alloc_space") / 3


@each_python_with_lock
def test_each_greenlet_has_its_own_stack(python):
    rows = forgotten(survive(python, "greenlets", rate=32))
    assert {tuple(frame.function for frame in python_frames(row)) for row in rows} == {
        ("hop", "<lambda>") * depth for depth in range(1, 6)}


@each_python
def test_new_code_at_an_old_address_has_its_own_name(python):
    found = {}
    for row in forgotten(survive(python, "short_lived_code", rate=128)):
        frame = python_frames(row)[0]
        key = frame.function, frame.file, frame.line
        found[key] = found.get(key, 0) + row.values["inuse_space"]
    expected = {}
    for i in range(1000):
        key = f"f{i % 5}", f"file{i % 11}.py", i % 7 + i % 3 + 2
        expected[key] = expected.get(key, 0) + 10_000 + i
    assert found == expected


@each_python
@pytest.mark.parametrize("options", [[], ["-X", "tracemalloc"]], ids=["later", "first"])
def test_no_free_is_missed_beside_tracemalloc(python, options):
    profile = survive(python, "tracing", *options, rate=1024, seed=1)
    assert total_at(profile, "inuse_objects", HAZARDS, "early = ") < 1000
    assert total_at(profile, "inuse_objects", HAZARDS, "late = ") == pytest.approx(20_000, rel=0.2)


@each_python
def test_a_handler_that_maps_memory_reads_no_frames(python):
    rows = [row for row in survive(python, "signals", rate=65536).rows
            if any(frame.function == "[signal]" for frame in row.frames)]
    assert rows and not any(map(python_frames, rows))


@each_python
def test_the_loader_grows_a_threads_table_of_thread_local_data(python):
    """A shared interpreter looks its running thread up in that very table."""
    (extension,) = Path(extension_path(python)["PYTHONPATH"]).glob("*.so")
    code = f"""if True:
        import ctypes, os, shutil
        for i in range(100):
            ctypes.CDLL(shutil.copy({str(extension)!r}, f"./copy{{i}}.so"))
        os._exit(0)"""
    run(program("embedder.c"), shared_python(python), code, rate=1, depth=16, at_exit=0,
        env={"PYTHONHOME": configuration(python)["base"], "MALLOC_PERTURB_": "165"})


@each_python
@pytest.mark.parametrize("depth", [1, 128, 1024])
def test_a_deep_stack_is_cut(python, depth):
    (row,) = forgotten(survive(python, "deep", rate=65536, depth=depth))
    assert row.frames[-1].function == "[truncated]" and len(row.frames) <= 2 * depth + 1
    assert {frame.function for frame in python_frames(row)} == {"recurse"}


@pytest.mark.full
@pytest.mark.parametrize("name", MODULES)
def test_cpythons_own_tests_give_the_same_results(name):
    def results(runner, **settings):
        result = runner(DEBIAN, "-m", "test", "-v", f"test_{name}", status=None, time_limit=280,
                        **settings)
        summary = r"(?m)^(?:Ran \d+ test|OK.*|FAILED.*|(?:FAIL|ERROR): .*)"
        return result.returncode, re.findall(summary, result.stdout + result.stderr)
    plain = results(run_plain)
    assert plain[1] and results(run, rate=4096, python="objects", at_exit=0) == plain
