"""What people see, on a terminal and off it."""

import contextlib
import fcntl
import os
import pty
import re
import shlex
import struct
import termios
import time
import unicodedata
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, answer, heapprof, hostile_profile, refusal
from support.process import run, started

VERBS = ["top", "list", "leaks", "churn", "diff", "flame", "report", "check", "symbolize",
         "run", "dump", "serve", "watch"]
COLOUR = re.compile(r"\x1b\[\d+m")


def read_all(screen):
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 65536):
            shown += chunk
    return shown


def on_terminal(*arguments, columns=80, env=None, meanwhile=None):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    with started(COMMAND, *arguments, preload=(), env={"TERM": "xterm", **(env or {})},
                 popen={"stdout": terminal, "stderr": terminal}) as process:
        os.close(terminal)
        if meanwhile:
            meanwhile(process)
        shown = read_all(screen)
        assert process.wait() >= 0, shown
    # The end may be reported while the last bytes are still on their way.
    shown += read_all(screen)
    os.close(screen)
    return shown.decode()


def widest_line(text):
    return max(sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)
               for line in COLOUR.sub("", text).splitlines())


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_output_fits_the_terminal(columns):
    run(program("planted.c", "-rdynamic"), "service", 1, seed=1)
    first = sorted(Path().glob("heap.*.0001.*"))[0]
    for command in [["top"], ["leaks"], ["churn"], ["list", "service"], ["check", "--max-inuse=1M"],
                    ["diff", first, "heap.pb.gz"], ["top", hostile_profile()],
                    ["leaks", "hostile.pb.gz"]]:
        assert 30 < widest_line(on_terminal(*command, columns=columns)) <= columns, command


def test_colour_is_for_terminals_that_want_it():
    path = hostile_profile()
    assert COLOUR.search(on_terminal("top", path))
    for text in [on_terminal("top", path, env={"NO_COLOR": "1"}), heapprof("top", path).stdout,
                 on_terminal("top", path, env={"TERM": "dumb"})]:
        assert "\x1b" not in text and r"\x1b[2Jescape" in text


def test_names_stay_text_in_every_form():
    path = hostile_profile()
    assert r"caf\xe9" in "".join(site["function"] for site in answer("top", path)["sites"])
    assert len(heapprof("flame", "--folded", path).stdout.splitlines()) == 7
    for command in [["list", "."], ["leaks"], ["check", "--max-inuse=1"], ["flame"], ["report"]]:
        assert "\x1b" not in heapprof(*command, path, status=None).stdout
    assert "\x1b" not in refusal("top", "no\x1b[2Jfile")


def test_long_work_shows_progress_and_then_clears_it():
    os.mkfifo("slow")
    path = hostile_profile()

    def deliver_late(_):
        with open("slow", "wb") as pipe:
            time.sleep(0.5)
            pipe.write(Path(path).read_bytes())

    shown = on_terminal("top", path, "slow", meanwhile=deliver_late)
    assert re.match(r"(\r\x1b\[K\w+ (slow|hostile.pb.gz): \d+%)+\r\x1b\[K", shown)


def test_a_page_or_a_picture_is_not_poured_onto_a_terminal():
    path = hostile_profile()
    assert "wrote flame.svg" in on_terminal("flame", path) and Path("flame.svg").exists()
    assert "wrote report.html" in on_terminal("report", path) and Path("report.html").exists()


@pytest.mark.parametrize("verb", VERBS)
def test_every_verbs_help_has_an_example_that_parses(verb):
    assert f"\n  {verb} " in heapprof("--help").stdout
    text = heapprof(verb, "--help").stdout
    example = shlex.split(text.split("Example:")[1])
    assert example[:2] == ["heapprof", verb] and widest_line(on_terminal(verb, "-h")) <= 80
    complaint = heapprof(*example[1:], status=127 if verb == "run" else 2).stderr
    assert re.search("no such (file|process)|is not profiled|no permission", complaint, re.I)


@pytest.mark.parametrize("arguments, cause", [
    (["tpo"], "no verb 'tpo'"), (["top", "--fail"], "top has no option --fail"),
    (["top", "-n"], "needs a value"), (["top", "-n", "few"], "whole number"),
    (["top", "--focus", "("], "no regular expression"), (["top", "--by", "colour"], "--by takes"),
    (["top", "-sample_index=cpu"], "It has: alloc_objects, "), (["diff", "a"], "takes OLD NEW"),
    (["flame", "-o", "no/folder/x"], "no/folder/x: cannot write"),
    (["flame", "-o", "./heap.pb.gz"], "is an input"),
    (["report", "-o", "heap.pb.gz", "heap.pb.gz"], "is an input"),
    (["diff", "-o", "heap.pb.gz", "heap.pb.gz", "heap.pb.gz"], "is an input"),
    (["diff", "--json", "-o", "x", "heap.pb.gz", "heap.pb.gz"], "leave one out"),
    (["watch", "app"], "watch takes a process id"),
    (["run", "--log", "x", "true"], "--log needs --watch"),
    (["run", "--watch", "--log", "no/folder/x", "true"], "no/folder/x: cannot write"),
    (["report", "-o", "/dev/full"], "No space left")])
def test_a_wrong_command_line_says_what_is_wrong(arguments, cause):
    run(program("dumps.c"), "hold", 10)
    assert cause in refusal(*arguments)
