"""The live view, through a pseudo-terminal and off one."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, by_function, heapprof, refusal
from support.made_up import MIB
from support.process import run_plain, started, wait_until
from support.screen import DOWN, END, ENTER, ESCAPE, on_screen

GROWING = re.compile(r"(?m)^growing +[\d.]+ [KM]iB +\+[\d.]+ MiB +\d+ +▁[▁-█]{10}█ +leak  watched")
CONTROL_C, CONTROL_Z = "\x03", "\x1a"


@pytest.fixture
def host():
    with started(program("watched.c"), "serve", rate=1, at_exit=0) as process:
        process.stdout.readline()
        yield process


def watching(host, *options, **size):
    return on_screen(COMMAND, "watch", "--every", "100ms", *options, host.pid, **size)


def sites(text):
    return re.findall(r"(\w+)  watched\.c", text)


def test_it_shows_curves_verdicts_and_rates_and_keeps_up(host):
    with watching(host) as terminal:
        first = terminal.wait_for(lambda text: GROWING.search(text) and "Sort by" in text)
        assert first.startswith(f"watched, pid {host.pid}, after ")
        assert re.search(r"Resident [\d.]+ MiB \(.*\) +Live heap 2\d\d MiB", first)
        assert re.search(r"(?m)^bounded +200 MiB +0 ", first)
        terminal.wait_for(lambda text: re.search(r"over ([2-9]|\d\d) s", text))
        later = terminal.wait_for(lambda text: sites(text) == ["leak", "table", "churn"])
        leaks, churns = (float(re.search(rf"([\d.]+k?) +[▁-█]{{12}}  {name}", later)[1]
                               .replace("k", "e3")) for name in ("leak", "churn"))
        assert 5 < leaks <= 200 and churns == pytest.approx(100 * leaks, rel=0.15)
        assert re.search(r"(?m)^[▁-█]{5,} +[▁-█]{5,}$", later)
        live = [float(re.search(r"Live heap (\d+)", text)[1]) for text in (first, later)]
        assert live[0] < live[1]


def test_keys_sort_open_a_stack_and_save(host):
    with watching(host) as terminal:
        terminal.wait_for(GROWING.search)
        for key, order in [("l", ["table", "leak", "churn"]), ("a", ["churn", "leak", "table"]),
                           ("g", ["leak", "table", "churn"])]:
            terminal.press(key)
            terminal.wait_for(lambda text: sites(text) == order)
        terminal.press(ENTER)
        text = terminal.wait_for("Esc: back")
        assert "growing, with " in text and sites(text)[:4] == [
            "leak", "leak", "serve_request", "serve"]
        terminal.press(ESCAPE)
        terminal.wait_for("Sort by")
        terminal.press(DOWN + ENTER)
        terminal.wait_for("bounded, with 200 MiB")
        for number in 1, 2:
            terminal.press("s")
            terminal.wait_for(f"Saved heap.{host.pid}.watch{number}.pb.gz.")
    assert by_function("leaks", "verdict", *Path().glob("*.watch?.pb.gz")) == {
        "leak": "growing", "table": "bounded"}


def test_it_survives_every_size(host):
    with watching(host) as terminal:
        terminal.wait_for(GROWING.search)
        for rows, columns in (1, 1), (2, 3), (5, 10), (21, 5), (3, 200), (300, 7), (12, 40):
            terminal.resize(rows, columns)
            terminal.press(END + ENTER + END)
            terminal.wait_for(lambda _: True)
            terminal.press("g")
        text = terminal.wait_for(lambda text: text.endswith("q: quit") and "leak" in text)
        assert re.search(r"(?m)^growing +\+[\d.]+ MiB  leak", text)
        terminal.resize(40, 160)
        terminal.wait_for(lambda text: GROWING.search(text) and text.endswith("q: quit"))


def test_it_outlasts_the_process_and_can_still_save(host):
    with watching(host) as terminal:
        terminal.wait_for(GROWING.search)
        host.kill()
        assert GROWING.search(terminal.wait_for("It has ended. Last seen: watched"))
        terminal.press("s")
        terminal.wait_for("Saved")
        terminal.press("q")
        assert terminal.process.wait() == 0
    assert by_function("top", "flat", f"heap.{host.pid}.watch1.pb.gz")["table"] == 200 * MIB


@pytest.mark.parametrize("ending", ["q", CONTROL_C, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT,
                                    signal.SIGKILL], ids=repr)
def test_the_terminal_is_restored_however_it_ends(host, ending):
    with watching(host) as terminal:
        terminal.wait_for("Sort by")
        assert not terminal.is_restored()
        (terminal.press if isinstance(ending, str) else terminal.process.send_signal)(ending)
        is_fatal = ending in (signal.SIGABRT, signal.SIGKILL)
        assert terminal.process.wait() == (-ending if is_fatal else 0)
        terminal.wait_for(lambda _: terminal.is_restored(), 60 if is_fatal else 0)


@pytest.mark.parametrize("verb", ["watch", "run"])
def test_control_z_gives_the_shell_its_terminal_and_fg_brings_the_view_back(host, verb):
    words = f"watch {host.pid}" if verb == "watch" else (
        f"run --watch --rate 1 {program('watched.c')} serve on")
    with on_screen("bash", "--norc", env={"PS1": "prompt> ", "HISTFILE": ""}) as terminal:
        terminal.wait_for("prompt>")
        terminal.press(f"{COMMAND} {words}\r")
        try:
            terminal.wait_for("table  watched.c")
            terminal.press(CONTROL_Z)
            terminal.wait_for("Stopped")
            assert terminal.has_left_screen()
            terminal.press("fg\r")
            terminal.wait_for(lambda text: not terminal.has_left_screen() and "Sort by" in text)
        finally:
            terminal.press(CONTROL_C)
        terminal.wait_for(lambda text: terminal.has_left_screen() and "prompt>" in text)


def test_it_never_stops_or_traces_the_process(host):
    run_plain("strace", "-f", "-o", "calls", "timeout", "1", COMMAND, "watch", "--every", "100ms",
              host.pid, status=124)
    calls = Path("calls").read_text()
    assert f"/proc/{host.pid}/mem" in calls
    assert not re.search(rf"ptrace\(|(kill|pidfd_open|sigqueueinfo)\({host.pid}\b", calls)


def test_off_a_terminal_it_prints_plain_lines_until_the_process_ends(host):
    Path("known").write_text("leak:table\n")
    with started(COMMAND, "watch", "--every", "50ms", "--suppressions", "known", host.pid,
                 preload=()) as watch:
        output = ""
        while not GROWING.search(output):
            output += watch.stdout.readline()
        host.kill()
        output += watch.stdout.read()
        assert (watch.wait(), watch.stderr.read()) == (0, "")
    assert "\x1b" not in output and output.endswith("It has ended.\n") and "table" not in output
    assert re.search(r"exact: resident [\d.]+ MiB, live heap 2\d\d MiB. Growing sites: 1", output)
    assert "Suppressed: 200 MiB. That was not judged." in output


def test_it_follows_workers_as_they_are_replaced():
    with started(program("live.c"), "supervise") as host:
        host.stdout.readline()
        with watching(host) as terminal:
            for _ in range(2):
                terminal.wait_for(lambda text: "and 1 more process" in text and re.search(
                    r"Live heap (\d+) MiB", text) and "in_child  live.c" in text)
                print(file=host.stdin, flush=True)
                worker = host.stdout.readline().strip()
                wait_until(lambda: terminal.press("s") or terminal.read() and list(
                    Path().glob(f"heap.{worker}.watch*")))


def test_names_stay_text():
    name = "\x1b[2J宽\n"
    os.symlink(program("watched.c"), name)
    with started(f"./{name}", "serve", rate=1, at_exit=0) as odd:
        odd.stdout.readline()
        with watching(odd) as terminal:
            assert terminal.wait_for("Sort by").startswith("\\x1b[2J宽")


def test_a_process_without_the_library_is_refused():
    with started("sleep", 100, preload=()) as host:
        assert "is not profiled" in refusal("watch", host.pid)


def running(*options):
    return on_screen(COMMAND, "run", "--watch", "--rate", 1, *options, "--", program("watched.c"),
                     "serve", "on")


def test_run_sends_the_output_to_a_file_and_ends_with_the_programs_status_and_summary():
    Path("heapprof-output.log").write_text("earlier\n")
    with running() as terminal:
        terminal.wait_for(GROWING.search)
        terminal.press(CONTROL_C)
        assert terminal.process.wait() == 128 + signal.SIGINT
        terminal.wait_for("Next: heapprof leaks")
        assert terminal.is_restored() and b"a line on stderr" not in terminal.output
        assert b"output is in heapprof-output.log" in terminal.output
    assert Path("heapprof-output.log").read_text() == "earlier\nready\na line on stderr\n"
    assert by_function("leaks", "verdict")["leak"] == "growing"


def test_quitting_the_view_of_run_leaves_the_program_running_and_shows_held_warnings():
    Path("out").mkdir()
    with running("--every", "100ms", "--out", "out", "--log", "log") as terminal:
        pid = int(re.search(r"pid (\d+)", terminal.wait_for("table  watched.c"))[1])
        Path("out").rename("moved")
        Path("out").touch()
        terminal.wait_for(lambda text: re.search(r"after [2-9][.\d]* s", text))
        assert b"heapprof: " not in terminal.output
        terminal.press("q")
        terminal.wait_for("the program goes on")
        assert terminal.is_restored() and b"Not a directory" in terminal.output
        os.kill(pid, signal.SIGTERM)
        assert terminal.process.wait() == 128 + signal.SIGTERM


def test_off_a_terminal_run_prints_lines_and_passes_its_input_on():
    result = heapprof("run", "--watch", "--rate", 1, "--log", "log", "--", "sh", "-c",
                      "cat; sleep 1.3; exit 3", stdin="piped\n", status=3)
    assert Path("log").read_text() == "piped\n" and ": resident " in result.stdout
