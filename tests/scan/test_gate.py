"""`heapprof run --leak-check` finds what a program has lost, however its processes end."""

import json
import os
import re
import select
import shutil
import signal
import textwrap
from pathlib import Path

import pytest
from support.build import BUILD, PROGRAMS, ROOT, program
from support.command import COMMAND, heapprof, refusal
from support.process import numbered_dumps, run_plain, started, wait_until
from support.profile import Profile

GATE = [COMMAND, "run", "--leak-check"]
# What each step of endings.c loses.
ONE = {("direct", "lose_one"): (100, 1)}
NODE = {("direct", "make_node"): (40, 1)}
LIST = {("direct", "make_head"): (24, 1), ("indirect", "make_node"): (200, 5)}


def endings(*flags):
    return program("endings.c", *flags)


def check(*words, status, before=(), **options):
    """Returns the JSON, with what was printed added to it."""
    result = run_plain(*before, *GATE, "--json", *words, status=status, **options)
    report = json.loads(Path("leak-check.json").read_text())
    assert report["status"] == result.returncode
    return {**report, "stdout": result.stdout, "stderr": result.stderr}


def leaks(report):
    found = {(site["kind"], site["function"]):
             (site["unreachable_bytes"], site["unreachable_objects"]) for site in report["sites"]}
    assert len(found) == len(report["sites"])
    return found


def cause(*words, status=2, **options):
    report = check(*words, status=status, **options)
    (entry,) = report["unchecked"]
    assert not report["passed"]
    assert f"cannot check {entry['command']} (pid {entry['pid']}): {entry['cause']}\n" in (
        report["stderr"])
    return entry["cause"]


def test_leaks_are_printed_with_their_lines_and_direct_ones_first():
    result = run_plain(*GATE, endings(), "list", "keep", "one", status=23)
    source = PROGRAMS / "endings.c"
    line = source.read_text().partition("the lost line")[0].count("\n") + 1
    assert re.findall(r"(?m)^(\w+) leak of (\d+) bytes in (\d+) .*\n +#0 (\w+)", result.stderr) == [
        ("Direct", "100", "1", "lose_one"), ("Direct", "24", "1", "make_head"),
        ("Indirect", "200", "5", "make_node")]
    assert f"#0 lose_one {source}:{line}\n" in result.stderr and result.stdout == ""
    assert result.stderr.endswith("heapprof: 324 bytes in 7 blocks leaked, in 1 process.\n")


def test_the_scans_profile_is_the_last_and_only_one_of_its_process():
    check(endings(), "one", "keep", status=23)
    (numbered,) = numbered_dumps()
    assert numbered.read_bytes() == Path("heap.pb.gz").read_bytes()
    top = json.loads(heapprof("top", "--json", "--sample-index", "unreachable_space").stdout)
    assert top["total"] == 100 and Profile(numbered).facts["reason"] == "exit"


@pytest.mark.parametrize("steps, status", [
    ("", 23), ("_exit", 23), ("raw-exit", 23), ("fail", 7), ("term", 143), ("kill", 137),
    ("holders", 23), ("holders thread", 23), ("holders thread kill", 137),
    ("holders leave term", 143), ("leave", 23), ("leave raw-exit", 23)])
def test_a_process_is_checked_however_it_ends(steps, status):
    report = check(endings(), "keep", "one", *steps.split(), status=status)
    assert leaks(report) == ONE and report["checked"] == 1 and report["unchecked"] == []
    assert report["program_status"] == (0 if status == 23 else status)


@pytest.mark.parametrize("steps", ["leavers", "holders leave term"])
def test_threads_that_leave_as_their_process_ends_do_not_keep_it_from_being_checked(steps):
    report = check("--keep", "0", "sh", "-c",
                   f"for i in $(seq 40); do {endings()} one {steps}; done; true", status=23)
    assert report["unchecked"] == [] and leaks(report) == {("direct", "lose_one"): (4000, 40)}
    assert report["sites"][0]["processes"] == 40
    assert "and 39 more processes, allocated from" in report["stderr"]


@pytest.mark.parametrize("steps, lost, processes", [
    ("", {}, 1), ("keep holders", {}, 1), ("spawn", {}, 2), ("one spawn", ONE, 2),
    ("one fork", ONE, 2), ("one fork node", {**ONE, **NODE}, 2),
    ("keep fork hoard", {}, 2), ("keep fork many", {("direct", "lose_many"): (1000_000, 1000)}, 2),
    ("one holders thread exec node", NODE, 1), ("leave exec node", NODE, 1)])
def test_a_process_answers_only_for_its_own_blocks(steps, lost, processes):
    report = check(endings(), *steps.split(), status=23 if lost else 0)
    assert (leaks(report), report["checked"], report["passed"]) == (lost, processes, not lost)


def test_a_program_that_the_loader_cannot_start_has_lost_nothing():
    shutil.copy(program("plugin.c", "-shared", "-fPIC"), "libgone.so")
    run_plain("gcc", "-D_GNU_SOURCE", "-pthread", "-o", "needy", PROGRAMS / "endings.c", "-L.",
              "-Wl,--no-as-needed", "-lgone")
    assert check("sh", "-c", "./needy; test $? = 127", status=0)["checked"] == 2


def test_a_pipeline_keeps_its_output_and_those_that_die_of_sigpipe_are_checked():
    report = check("sh", "-c", "yes | cat | head -n 1", status=0)
    assert (report["stdout"], report["checked"]) == ("y\n", 4)


@pytest.mark.parametrize("number", [0, 1, 255])
def test_the_status_for_leaks_can_be_chosen(number):
    assert not check("--error-exitcode", number, endings(), "one", status=number)["passed"]


def test_json_can_follow_the_programs_output():
    output = run_plain(*GATE, "--json", "-o", "-", "sh", "-c", f"echo said; {endings()} one",
                       status=23).stdout
    assert output.startswith("said\n") and leaks(json.loads(output[5:])) == ONE
    assert not Path("leak-check.json").exists()


def test_when_sampled_the_whole_heap_decides():
    report = check("--rate", "2G", endings(), "one", status=23, seed=1)
    assert leaks(report) == {("unsampled", "[no stack in endings]"): (104, 1)}
    assert "with no stack" in report["stderr"] and report["sites"][0]["stack"] == []
    found = leaks(check("--rate", "4K", endings(), "many", status=23, seed=1))
    sampled, rest = found["direct", "lose_many"], found["unsampled", "[no stack in endings]"]
    assert 150 < sampled[1] < 300 and sampled[1] + rest[1] == 1000
    assert abs(sampled[0] / sampled[1] - 1000) < 10 and sampled[0] + rest[0] == 1000_000
    report = check("--rate", "2G", endings(), "fork", "one", status=0, seed=1)
    assert "left out the unsampled leaks of 1 process made by fork" in report["stderr"]


@pytest.mark.parametrize("pattern, left", [
    ("^lose_list$", NODE), ("lose_node", LIST), ("make_*de", {("direct", "make_head"): (24, 1)}),
    ("programs/endings.c", {}), ("/endings$", {})])
def test_suppressions_match_any_frame(pattern, left):
    Path("known").write_text(f"# known\nleak:nonesuch\nleak:{pattern}\n")
    report = check("--suppressions", "known", endings(), "list", "node", status=23 if left else 0)
    assert leaks(report) == left
    assert report["suppressed_bytes"] == 264 - sum(size for size, _ in left.values())


def test_what_a_suppressed_leak_holds_is_suppressed_too():
    Path("known").write_text("leak:make_head\n")
    report = check("--suppressions", "known", endings(), "list", "node", status=23)
    assert leaks(report) == NODE and report["suppressed_objects"] == 6


@pytest.mark.parametrize("options, flags", [([], []), ([], ["-s"]), (["--rate", "2G"], [])])
def test_written_suppressions_make_the_same_run_pass(options, flags):
    words = [*options, endings(*flags), "list", "one", "fork", "many"]
    found = check("--write-suppressions", "known", *words, status=23, seed=1)
    assert "make_node" not in Path("known").read_text()
    report = check("--suppressions", "known", *words, status=0, seed=1)
    assert report["suppressed_bytes"] == found["unreachable_bytes"]


def test_a_process_that_cannot_be_checked_is_an_error_with_its_cause():
    assert "linked statically" in cause("sh", "-c", f"{endings('-static')}; true")
    assert "without heapprof's library in LD_PRELOAD" in cause("env", "-i", endings())
    assert "its own malloc" in cause(program("own_malloc.c"), "allocate")
    assert "sanitizer" in cause("sh", "-c", f"{endings('-fsanitize=address')}; true")


def test_an_unchecked_process_outranks_leaks_and_not_the_programs_failure():
    script = f"{endings()} one; env -i {endings()}"
    assert leaks(check("--error-exitcode", "0", "sh", "-c", script, status=2)) == ONE
    assert cause("sh", "-c", f"{script} fail", status=7)


def test_a_ledger_that_has_lost_blocks_is_an_error():
    assert "HEAPPROF_MAX_MEMORY" in cause(endings(), "hoard", max_memory="1M")


def test_leaks_come_with_a_warning_where_a_runtime_hides_pointers():
    shutil.copy(program("plugin.c", "-shared", "-fPIC"), "libjvm.so")
    report = check(endings(), "one", status=23, env={"LD_PRELOAD": os.path.abspath("libjvm.so")})
    (warning,) = report["warnings"]
    assert "hides some pointers" in warning and warning in report["stderr"]


def test_a_damaged_heap_is_an_error():
    assert "of its heap is unknown" in cause(endings(), "damage", "_exit")


def test_a_process_that_hides_its_memory_is_an_error_without_privileges():
    powerless = ["setpriv", "--bounding-set=-all"] if os.getuid() == 0 else []
    assert leaks(check(endings(), "one", status=23, before=powerless)) == ONE
    assert "not dumpable" in cause(endings(), "hide", before=powerless)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_is_an_error():
    shutil.copy(endings(), "privileged")
    os.chown("privileged", 1, 1)
    os.chmod("privileged", 0o4755)
    assert "setuid" in cause("./privileged")


def test_a_straggler_gets_a_moment_and_is_then_an_error_and_left_running():
    os.mkfifo("go")
    script = f"exec >/dev/null 2>&1; (sleep 0.2; {endings()} one) & (read word <go; touch went) &"
    with started(*GATE, "--json", "sh", "-c", script, preload=()) as gate:
        assert gate.wait() == 2
        report = json.loads(Path("leak-check.json").read_text())
        assert leaks(report) == ONE and "still running" in report["unchecked"][0]["cause"]
        Path("go").write_text("now\n")
        wait_until(Path("went").exists)


def test_where_tracing_is_forbidden_the_program_is_not_started():
    result = run_plain("strace", "-f", "-o", "/dev/null", *GATE, "touch", "ran", status=2)
    assert "must trace the program, which is forbidden" in result.stderr
    assert not Path("ran").exists()


def test_a_missing_program_has_the_shells_status():
    assert "No such file" in run_plain(*GATE, "./missing", status=127).stderr


@pytest.mark.parametrize("words, complaint", [
    ("--json", "needs --leak-check"), ("--suppressions known", "needs --leak-check"),
    ("--leak-check -o out", "--json"), ("--leak-check --error-exitcode 256", "0 to 255"),
    ("--leak-check --suppressions missing", "No such file"),
    ("--leak-check --json -o missing/out", "cannot write"),
    ("--leak-check --suppressions known --write-suppressions known", "overwritten")])
def test_bad_options_are_refused_before_the_program_starts(words, complaint):
    Path("known").write_text("leak:known\n")
    assert complaint in refusal("run", *words.split(), "touch", "ran")
    assert not Path("ran").exists()


ECHO = ["sh", "-c", 'trap "echo caught" USR1; echo $$; while :; do read word && echo $word; done']


def ask(gate, word):
    print(word, file=gate.stdin, flush=True)
    return gate.stdout.readline().strip()


def test_signals_and_stops_pass_through():
    with started(*GATE, *ECHO, preload=()) as gate:
        pid = int(gate.stdout.readline())
        gate.send_signal(signal.SIGUSR1)
        assert gate.stdout.readline() == "caught\n"
        os.kill(pid, signal.SIGSTOP)
        print("later", file=gate.stdin, flush=True)
        assert not select.select([gate.stdout], [], [], 0.3)[0]
        os.kill(pid, signal.SIGCONT)
        assert gate.stdout.readline() == "later\n"
        gate.terminate()
        assert gate.wait() == 143 and "no leaks in the 1 process" in gate.stderr.read()


def test_the_check_stops_and_goes_on_with_the_program():
    def states():
        return [Path(f"/proc/{pid}/stat").read_text().split()[2].upper() for pid in both]

    # The kernel ignores SIGTSTP in a group that has no parent elsewhere in its session.
    with started("bash", "-c", 'set -m; "$@" <&0 & set +m; echo $! >&2; sleep 100', "bash", *GATE,
                 "sh", "-c", "echo $$; exec cat", preload=()) as shell:
        both = [int(shell.stderr.readline()), int(shell.stdout.readline())]
        for _ in range(2):
            assert ask(shell, "awake") == "awake"
            os.killpg(both[0], signal.SIGTSTP)
            wait_until(lambda: states() == ["T", "T"], 20)
            os.killpg(both[0], signal.SIGCONT)
        shell.stdin.close()
        assert "no leaks" in shell.stderr.readline()


def test_the_program_goes_on_if_the_check_is_killed():
    with started(*GATE, *ECHO, preload=(), env={"TMPDIR": os.getcwd()}) as gate:
        gate.stdout.readline()
        gate.kill()
        gate.wait()
        assert ask(gate, "alive") == "alive"


def recipe(language):
    page = (ROOT / "docs" / "leak-check.md").read_text()
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", page)[1]


def run_recipe(*words, status):
    result = run_plain(*words, status=status, env={"PATH": f"{BUILD}:{os.environ['PATH']}"})
    return result.stdout + result.stderr


def write_tests(steps):
    Path("tests").write_text(f"#!/bin/sh\nexec {endings()} {steps}\n")
    Path("tests").chmod(0o755)


def test_the_makefile_recipe_works():
    Path("Makefile").write_text(recipe("make"))
    Path("known-leaks.txt").write_text("leak:lose_list\n")
    write_tests("list")
    assert "Suppressed: 224 bytes in 6 blocks" in run_recipe("make", "leak-check", status=0)
    write_tests("list one")
    assert re.search(r"(?s)#0 lose_one .*Error 23", run_recipe("make", "leak-check", status=2))


def test_the_ctest_recipe_works():
    Path("CMakeLists.txt").write_text(textwrap.dedent("""\
        cmake_minimum_required(VERSION 3.18)
        project(example NONE)
        enable_testing()
        add_executable(tests IMPORTED)
        set_target_properties(tests PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/tests)
        """) + recipe("cmake"))
    write_tests("keep")
    run_recipe("cmake", ".", status=0)
    assert "100% tests passed" in run_recipe("ctest", status=0)
    write_tests("one")
    assert "#0 lose_one" in run_recipe("ctest", "--output-on-failure", status=8)
