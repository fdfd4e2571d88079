"""How `cpu` treats its program and its options, and the other verbs on its profiles."""

import gzip
import os
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.attaching import read_until_ready
from support.browser import box, texts, visit
from support.build import DATA, program
from support.command import COMMAND, answer, by_function, field, heapprof, refusal
from support.process import run_plain, started
from support.profile import Profile
from support.timing import ways

SVG = "{http://www.w3.org/2000/svg}"


@ways("unprivileged", "refused")
def test_the_program_keeps_its_streams_its_environment_and_its_status(way):
    script = "cat; env | sort; ls /proc/$$/fd; ulimit -n; exit 7"
    plain = run_plain(*way.user, "sh", "-c", script, stdin="text\n", status=7)
    result = way.heapprof("cpu", "sh", "-c", script, stdin="text\n", status=7)
    assert result.stdout == plain.stdout and re.search("(?m)^cpu: .* in all", result.stderr)


@ways("unprivileged", "refused")
def test_a_signal_reaches_the_program_and_the_profile_is_still_written(way):
    with started(*way.command, "cpu", "--", way.program(), "every_kind", 0, preload=()) as command:
        read_until_ready(command)
        command.terminate()
        assert command.wait() == 128 + signal.SIGTERM
    assert Profile("cpu.pb.gz").facts["command"] == "spending"


def test_for_ends_the_sampling_and_not_the_program(way):
    profile = way.record("--for", "0.2s", "--", way.program(), "shares", 600)
    assert profile.total("cpu") < 0.5 * profile.truth["usage"]


def test_a_process_that_the_command_leaves_running_is_named(way):
    result = way.heapprof("cpu", "sh", "-c", "sleep 60 >&- 2>&- & echo $!")
    assert f"heapprof cpu {result.stdout.strip()} samples it" in result.stderr


def test_the_recording_ends_with_the_process():
    with started(program("spending.c"), "every_kind", 0, preload=()) as process:
        read_until_ready(process)
        with started(COMMAND, "cpu", process.pid, preload=()) as command:
            assert "until Ctrl-C" in command.stderr.readline()
            process.communicate()
            assert f"process {process.pid} has ended" in command.communicate()[1]
    assert command.returncode == 0 and Profile("cpu.pb.gz").facts["pid"] == str(process.pid)


@pytest.mark.parametrize("words, cause", [
    (["cpu", "--hz", 0, 1], "--hz takes a whole number from 1 to 10000, not '0'"),
    (["cpu", "--for", "soon", 1], "--for takes a time"),
    (["cpu", "--event", "faults", 1], "--event takes cpu-clock, page-faults"),
    (["cpu", "--wall", "--event", "cycles", 1], "--wall measures time"),
    (["cpu", "-o", "no/such", "--", "touch", "ran"], "no/such: cannot write"),
    (["cpu", "-o", ".", "--", "touch", "ran"], "is a directory"),
    (["cpu", 1, 2], "one process id"),
    (["cpu", 9999999], "process 9999999: "),
    (["threads", 9999999], "process 9999999: "),
    (["threads", "app"], "threads takes a process id, not 'app'")])
def test_bad_input_names_its_cause(words, cause):
    assert cause in refusal(*words) and not os.listdir()


def test_a_missing_program_gives_the_shells_status():
    assert "cannot run ./absent" in heapprof("cpu", "./absent", status=127).stderr
    assert not os.listdir()


def made_up_time(path, rows):
    """A profile as Go writes them. A row is its functions, its samples of 10 ms, and its state."""
    strings = ["", "samples", "count", "cpu", "nanoseconds", "state"]

    def text(word):
        strings.extend({word} - set(strings))
        return strings.index(word)

    kind = field(1, 3) + field(2, 4)
    message = field(1, field(1, 1) + field(2, 2)) + field(1, kind) + field(11, kind) + field(
        12, 10**7) + field(10, 10**10)
    names = list(dict.fromkeys(name for stack, *_ in rows for name in stack.split()))
    for number, name in enumerate(names, 1):
        message += field(5, field(1, number) + field(2, text(name)))
        message += field(4, field(1, number) + field(4, field(1, number)))
    for stack, count, *state in rows:
        message += field(2, b"".join(field(1, names.index(name) + 1) for name in stack.split())
                         + field(2, count) + field(2, count * 10**7)
                         + b"".join(field(3, field(1, 5) + field(2, text(each))) for each in state))
    Path(path).write_bytes(gzip.compress(
        message + b"".join(field(6, word.encode()) for word in strings)))
    return path


def test_an_interval_is_that_of_a_poisson_count():
    made_up_time("time.pb.gz", [("hot main", 100), ("cold main", 3)])
    intervals = by_function("top", "flat_interval", "time.pb.gz")
    assert intervals["hot"] == pytest.approx([81.8e7, 121.1e7], rel=0.01)
    assert intervals["cold"] == pytest.approx([0.62e7, 8.77e7], rel=0.03)
    assert re.search(r"1 s +97.1% +818 ms to 1.21 s .* hot", heapprof("top", "time.pb.gz").stdout)


def test_diff_tells_a_change_of_time_from_noise():
    made_up_time("old.pb.gz", [("slower main", 100), ("same main", 100)])
    made_up_time("new.pb.gz", [("slower main", 200), ("same main", 110)])
    assert by_function("diff", "significant", "old.pb.gz", "new.pb.gz") == {
        "slower": True, "same": False}
    assert "cpu: from 2 s to 3.10 s (+1.10 s)" in heapprof("diff", "old.pb.gz", "new.pb.gz").stdout


def test_list_shows_time_by_line():
    heapprof("cpu", "--", program("spending.c"), "shares", 200)
    assert re.search(r"\d ms .* heavy\(turn\(&seed, 12\)\);",
                     heapprof("list", "take_turns", "cpu.pb.gz").stdout)


WALL = [("spin work main", 30, "running"), ("futex work main", 10, "lock"),
        ("read main", 40, "I/O"), ("malloc parse main", 20, "running")]


def test_a_wall_flame_graph_has_two_colours(browser):
    heapprof("flame", "-o", "flame.svg", made_up_time("wall.pb.gz", WALL))
    still = {each.find(f"{SVG}title").text: [part.get("x") for part in each.findall(f"{SVG}rect")]
             for each in ElementTree.parse("flame.svg").iter(f"{SVG}svg") if each.get("x")}
    assert still["work: 400 ms (40.0%), of which 100 ms waiting"] == [None, "75.000%"]
    assert still["spin: 300 ms (30.0%)"] == [None]
    visit(browser, "flame.svg")
    paints = {name: box(browser, name).element.value_of_css_property("background-image")
              for name in ["spin", "work", "read"]}
    assert paints["spin"] == "none"
    assert re.fullmatch(r"linear-gradient\(.* 75%, rgb\(150, 190, 245\) 0(px|%)?\)", paints["work"])
    assert " 0%, rgb(150, 190, 245)" in paints["read"]
    assert box(browser, "work").element.get_attribute("title") in still
    assert "blue is waiting" in texts(browser, ".caption")[0]


def test_a_report_of_time_adds_its_files_up(browser):
    heapprof("report", "-o", "report.html", made_up_time("one.pb.gz", WALL),
             made_up_time("two.pb.gz", WALL))
    (section,) = texts(visit(browser, "report.html"), "#time")
    assert "cpu: 2 s in all" in section and "running 1 s (50.0%)" in section
    assert re.search(r"(?s)Inside malloc and free: 400 ms, which is 20.0%.*parse", section)
    assert texts(browser, ".unmeasured") == []


def test_a_stored_profile_of_time_still_opens():
    states = answer("top", "--by", "state", DATA / "wall.pb.gz")["sites"]
    assert {site["state"] for site in states} == {"running", "lock", "I/O", "sleep"}
    assert by_function("top", "cum", "--no-symbolize", DATA / "wall.pb.gz")["take_lock"] > 0
