"""The commands that the README and the walk-through show, run as they stand."""

import itertools
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from support.attaching import go_on, waiting
from support.build import BUILD, ROOT, program
from support.process import TIME_LIMIT, run_plain, started

ON_PATH = {"PATH": f"{BUILD}:{os.environ['PATH']}", "HEAPPROF_SEED": "1"}


def readme_block(first_word):
    blocks = re.findall(r"(?m)(?:^    .*\n)+", (ROOT / "README.md").read_text())
    assert len(blocks) == 4, "a new block of the README needs a test"
    (block,) = [block for block in blocks if block.lstrip().startswith(first_word)]
    return textwrap.dedent(block)


def set_up_app():
    Path("build").symlink_to(BUILD)
    Path("app").write_text(f'#!/bin/sh\nexec {BUILD}/demo/leaky <"${{INPUT:-/dev/null}}" >said\n')
    Path("app").chmod(0o755)


def test_the_readmes_first_commands_show_the_demo_and_run_tests():
    # A missing package fails the test, and is not installed behind the user's back.
    for name in "apt-get", "sudo":
        Path(name).symlink_to(shutil.which("false"))
    variables = {"TESTS": "tests/docs -k links", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    output = run_plain("bash", "-ec", readme_block("make"), popen={"cwd": ROOT},
                       env=variables).stdout
    assert re.findall(r"cum%\n.* (\w+)\n", output) == ["open_session", "format_reply"]
    assert re.search(r"^(growing|unclear) .* open_session  leaky.c:", output, re.MULTILINE)
    assert re.search(r"^\d+ passed", output, re.MULTILINE)


def test_the_readmes_signal_and_pprof_commands_work():
    set_up_app()
    start, signal, view = readme_block("LD_PRELOAD").splitlines()
    os.mkfifo("input")
    script = [start, "exec 3>input", "until grep -qs ready said; do sleep 0.05; done", signal,
              "until [ -e heap.pb.gz ]; do sleep 0.05; done", view]
    result = run_plain("bash", "-ec", "\n".join(script), env={"INPUT": "input"}, stdin="top\n")
    assert re.findall(r"cum%\n.* (\w+)\n", result.stdout) == ["format_reply"]


def test_the_readmes_attachment_works():
    with waiting(program("attachable.c"), "leak") as process:
        words = readme_block("heapprof attach").replace("PID", str(process.pid))
        with started("bash", "-c", f"exec {words}", preload=(), env=ON_PATH) as command:
            assert "attached to" in command.stderr.readline()
            for _ in range(3):
                go_on(process)
            command.terminate()
            assert re.search("(?m)^growing .* lost  attachable.c:", command.communicate()[0])


def test_the_readmes_verbs_work():
    set_up_app()
    output = run_plain("bash", "-ec", readme_block("heapprof run"), env=ON_PATH).stdout
    assert "open_session  leaky.c:" in output and "many tiny short-lived blocks" in output
    assert "<!doctype html>" in output.lower()


def gist(output):
    """Returns the lines without figures, units and folders. Source positions stay."""
    output = re.sub(r"\S*/(?=leaky\.c)", "", output)
    output = re.sub(r"(?<![\w:])[-+]?\d[\d.]*(%|[kMG]\b| ([KMG]iB|B|m?s)\b)?", "", output)
    output = re.sub(r"\nThe cgroup .*\n(.+\n)+", "", output)
    output = re.sub(r"The total is .*?\. ", "trend ", output)
    output = re.sub("[▁-█]+", "curve", output)
    output = re.sub("in the last , from  on", "since the start", output)
    return [line.split() for line in output.splitlines()]


def type_into(shell, command, shown):
    """Returns what it prints. From one in the background, as many lines are read as are shown."""
    print(command, file=shell.stdin, flush=True)
    if command.endswith("&"):
        return "".join(shell.stdout.readline() for _ in shown.splitlines())
    print("echo ---", file=shell.stdin, flush=True)
    return "".join(itertools.takewhile("---\n".__ne__, shell.stdout))


@pytest.mark.parametrize("index", [0, 1], ids=["leaky", "indexer"])
def test_the_walk_through_prints_what_it_shows(index):
    shutil.copytree(ROOT / "demo", ".", dirs_exist_ok=True)
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    page = page.split("## The heap is flat")[index]
    commands = 0
    with started("timeout", TIME_LIMIT, "bash", preload=(), env=ON_PATH,
                 popen={"stderr": subprocess.STDOUT}) as shell:
        for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
            if kind == "diff":
                assert re.fullmatch(r"patching file \S+\n", run_plain("patch", stdin=block).stdout)
            for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", block):
                assert gist(type_into(shell, command, shown)) == gist(shown), command
                commands += 1
    assert commands == page.count("\n$ ") > 5
