"""Python's frames are those that Python itself gives, in their places among the native ones."""

import json
import re
from pathlib import Path

import pytest
from support.attaching import attached, go_on, waiting
from support.build import LIBRARY, ROOT, compile_to, program
from support.command import heapprof
from support.pprof import pprof, top
from support.process import profile_of, run, run_plain
from support.profile import Profile
from support.python import (DEBIAN, SCRIPTS, configuration, each_python, extension_path, line_of,
                            other, python_frames, rows_at, shared_python)

PROBES = SCRIPTS / "probes.py"


def probed(profile):
    """The rows of the probes, by their sizes."""
    return {row.values["inuse_space"]: row for row in profile.rows
            if row.frames[0].function == "make_buffer" and row.values["inuse_space"]}


def check_probes(profile, expected):
    found = {}
    for row in probed(profile).values():
        stack = tuple((each.function, each.file, each.line) for each in python_frames(row))
        found[stack] = found.get(stack, 0) + row.values["inuse_space"]
    wanted = {}
    for size, stack in json.loads(expected).items():
        stack = tuple(map(tuple, stack))
        wanted[stack] = wanted.get(stack, 0) + int(size)
    assert found == wanted and len(wanted) > 20


@each_python
def test_the_table_agrees_with_the_headers(python):
    checker = compile_to("checker", "python_layout.c", ROOT / "preload/python/layout.c",
                         f"-I{ROOT}/preload", "-isystem", configuration(python)["INCLUDEPY"])
    assert re.fullmatch(r"[2-9]\d checked\n", run_plain(checker).stdout)


@each_python
@pytest.mark.parametrize("mode", ["frames", "objects"])
def test_stacks_equal_those_of_traceback(python, mode):
    # Only the probes are large enough to be sampled for certain, and they are weighed exactly.
    result = run(python, PROBES, rate=1 if mode == "frames" else 16384, depth=1024,
                 env={**extension_path(python), "HEAPPROF_PYTHON": mode})
    profile = Profile("heap.pb.gz")
    check_probes(profile, result.stdout)
    assert profile.warnings == [] and profile.losses == {}
    assert profile.facts["python"] == configuration(python)["py_version_short"]
    assert profile.facts["python_mode"] == mode

    (row,) = (row for row in probed(profile).values()
              if any(frame.function == "outer" for frame in row.frames))
    assert [frame.function for frame in row.frames
            if frame.module == "extension.so" or frame in python_frames(row)] == [
        "make_buffer", "forget", "probe", "inner", "call_back", "outer", "call_back", "<module>"]
    for index, frame in enumerate(row.frames):
        if frame.function in ["inner", "outer", "<module>"]:
            assert row.frames[index + 1].function.startswith("_PyEval_EvalFrameDefault")


@each_python
@pytest.mark.long
def test_every_stack_that_tracemalloc_has_is_among_ours(python):
    # Free-threaded builds have no other allocator than mimalloc, whose objects are then sampled.
    env = {} if configuration(python).get("Py_GIL_DISABLED") else {"PYTHONMALLOC": "malloc"}
    result = run(python, SCRIPTS / "traced.py", rate=1, depth=1024,
                 env={**env, "HEAPPROF_PYTHON": "objects"})
    ours = {tuple((frame.file, frame.line) for frame in python_frames(row))
            for row in Profile("heap.pb.gz").rows if row.values["alloc_objects"]}
    theirs = {tuple(map(tuple, stack)) for stack in json.loads(result.stdout)}
    assert len(theirs) > 300 and theirs - ours == set()


def test_a_state_file_has_them():
    result = run(DEBIAN, PROBES, rate=16384, depth=1024, state_dir="state", at_exit=0,
                 env=extension_path(DEBIAN))
    heapprof("dump", "state", "-o", "heap.pb.gz")
    check_probes(Profile("heap.pb.gz"), result.stdout)


@each_python
def test_an_attached_process_has_them_and_loses_the_wrappers_afterwards(python):
    script = Path("served.py").resolve()
    script.write_text("""if True:
        import extension, sys
        kept = []
        while print("ready", flush=True) or sys.stdin.readline():
            extension.forget(7_000_000)
            kept.append([str(i) * 20 for i in range(50_000)])
            print(extension.is_wrapped())
        """)
    with waiting(python, script, env=extension_path(python)) as process:
        for _ in range(2):
            with attached(process.pid, "--rate", 4096):
                assert go_on(process) == "True\n"
            profile = Profile("heap.pb.gz")
            assert sum(row.values["inuse_space"] for row in rows_at(profile, script, "forget")) \
                == 7_000_000
            assert sum(row.values["inuse_objects"] for row in rows_at(profile, script, "kept.app")
                       ) == pytest.approx(50_000, rel=0.15)
            assert go_on(process) == "False\n"


def test_pprof_shows_names_and_source():
    run(DEBIAN, PROBES, rate=16384, env=extension_path(DEBIAN))
    assert top("heap.pb.gz", column="cum")["<module>"] > 50_000_000
    listing = pprof("-list=^outer$", "heap.pb.gz")
    line = line_of(PROBES, "call_back(inner)")
    assert re.search(rf"kB +{line}: +extension.call_back\(inner\)", listing), listing


@each_python
def test_an_interpreter_that_is_loaded_restarted_and_unloaded(python):
    code = "def made():\n  return [bytes(200) for _ in range(20_000)]\nmade()"
    profile = profile_of(program("embedder.c"), shared_python(python), code, rate=4096, seed=1,
                         env={"HEAPPROF_PYTHON": "objects",
                              "PYTHONHOME": configuration(python)["base"]})
    rows = [row for row in profile.rows if any(frame.function == "made" for frame in row.frames)]
    assert all("run_once" in (frame.function for frame in row.frames) for row in rows)
    assert sum(row.values["alloc_objects"] for row in rows if row.labels["bytes"] == 256) \
        == pytest.approx(40_000, rel=0.15)
    assert profile.stack("afterwards")[:2] == ("afterwards", "main")


@each_python
def test_a_threads_state_that_another_has_freed_is_not_read(python):
    # A stack that is cut may have the interpreter beyond its end.
    profile = profile_of(program("embedder.c"), shared_python(python), rate=4096, depth=1,
                         preload=[LIBRARY, shared_python(python)],
                         env={"PYTHONHOME": configuration(python)["base"],
                              "MALLOC_MMAP_THRESHOLD_": "65536"})
    assert profile.stack("afterwards") == ("afterwards", "[truncated]")


@each_python
def test_code_whose_table_of_lines_begins_like_anothers(python):
    profile = profile_of(python, "-c", r"""if True:
        exec("a = 1; bytes(30_000_000)")
        exec("a = 1\n\n\nbytes(40_000_000)")""", python="objects")
    assert {row.values["alloc_space"] // 10**7: python_frames(row)[0].line for row in profile.rows
            if row.values["alloc_space"] > 2e7} == {3: 1, 4: 4}


@each_python
def test_attaching_finds_objects_that_need_no_malloc(python):
    script = """if True:
        import sys
        spare = [bytes(100) for _ in range(200_000)]
        spare, chain = spare[::50], None
        while print("ready", flush=True) or sys.stdin.readline():
            for _ in range(50_000):
                chain = (chain, bytes(100))
        import os; os._exit(0)"""
    with waiting(python, "-c", script) as process:
        with attached(process.pid, "--rate", "128K"):
            go_on(process)
    assert Profile("heap.pb.gz").total("inuse_space") == pytest.approx(50_000 * 200, rel=0.5)


def test_wrappers_that_cannot_leave_do_not_disturb_a_later_attachment():
    script = """if True:
        import sys, tracemalloc
        kept = []
        while print("ready", flush=True) or sys.stdin.readline():
            tracemalloc.start()
            kept.append([bytes(1000) for i in range(3000) if [bytes(400) for _ in range(9)]])"""
    with waiting(DEBIAN, "-c", script) as process:
        with attached(process.pid):
            go_on(process)
        with attached(process.pid, "--rate", "4K", python="frames"):
            go_on(process)
    profile = Profile("heap.pb.gz")
    assert profile.facts["python_mode"] == "frames"
    assert sum(row.values["inuse_objects"] for row in profile.rows
               if row.labels["bytes"] == 2048) == pytest.approx(3000, rel=0.25)


def test_off_leaves_the_stacks_native():
    profile = profile_of(DEBIAN, "-c", "bytes(10**7)", python="off")
    assert "python" not in profile.facts and not any(map(python_frames, profile.rows))
    assert "not valid: expected frames, objects or off" in run("true", python="lines").stderr


def check_native_only(profile, reason):
    (warning,) = profile.warnings
    assert warning.startswith("heapprof: stacks have native frames only") and reason in warning
    assert not any(map(python_frames, profile.rows)) and "python" not in profile.facts


@pytest.mark.parametrize("flag, frame, reason", [
    ("-DVERSION=0x036300f0", "nothing", "this is Python 3.99"),
    ("-DVERSION=0x030b00a1", "nothing", "this is Python 3.11"),
    ("-DCODE_SIZE=200", "nothing", "usual layout"),
    *(("-DPLAIN", frame, "usual layout") for frame in ["nothing", "rubbish", "loop"])])
def test_what_is_not_known_gives_native_frames_and_a_warning(flag, frame, reason):
    profile = profile_of(program("false_python.c", "-rdynamic", flag), frame, rate=1,
                         python="objects")
    check_native_only(profile, reason)
    assert profile.counts("allocate") == (100, 100_000, 0, 0)
    assert heapprof("top", "heap.pb.gz").stderr.count(reason) == 1


@pytest.mark.full
@pytest.mark.parametrize("name, reason", [("3.8", "before 3.9"), ("3.15", "Python 3.15")])
def test_real_versions_that_are_not_known(name, reason):
    check_native_only(profile_of(other(name), "-c", "bytes(10**7)", python="objects"), reason)
