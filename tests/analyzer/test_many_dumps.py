"""Memory follows the number of distinct stacks, and the answers do not depend on what is kept."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, answer, heapprof
from support.process import run, run_plain, started

COUNT = 400
VERBS = [["leaks"], ["report"], ["churn"], ["top"], ["flame"], ["list", "helper"],
         ["check", "--max-inuse", "1G"]]


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    found = {}
    for kind in "series", "processes":
        folder = tmp_path_factory.mktemp(kind)
        run(program("many_dumps.c", "-rdynamic"), kind, COUNT, rate=1, at_exit=0,
            popen={"cwd": folder})
        found[kind] = sorted(folder.glob("0*.pb.gz"))
        assert len(found[kind]) == COUNT
    return found


def peak_mebibytes(*arguments):
    run_plain("/usr/bin/time", "-f", "%M", "-o", "peak", COMMAND, *arguments)
    return int(Path("peak").read_text()) / 1024


@pytest.mark.parametrize("kind", ["series", "processes"])
@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb[0])
def test_four_times_as_many_dumps_take_no_more_memory(dumps, kind, verb):
    few, many = (peak_mebibytes(*verb, *files) for files in (dumps[kind][:COUNT // 4], dumps[kind]))
    assert many < few + 4


def through_pipes(files, *arguments):
    """What comes through a pipe cannot be read again, so all of it stays in memory."""
    readers = []
    for path in files:
        reader, writer = os.pipe()
        os.write(writer, path.read_bytes())
        os.close(writer)
        readers.append(reader)
    try:
        return heapprof(*arguments, *(f"/dev/fd/{reader}" for reader in readers),
                        popen={"pass_fds": readers}).stdout
    finally:
        for reader in readers:
            os.close(reader)


@pytest.mark.parametrize("kind", ["series", "processes"])
@pytest.mark.parametrize("verb", [["leaks", "--json"], ["churn", "--json"], ["top", "--json"],
                                  ["flame", "--folded"], ["report"]], ids=lambda verb: verb[0])
def test_the_answers_are_those_of_dumps_that_all_stay_in_memory(dumps, kind, verb):
    files = dumps[kind][:120]
    options = [*verb, *(["--depth", "1"] if verb[0] in ("leaks", "report") else [])]
    # The keys that a page's tables are sorted by show how sums were rounded.
    one, other = (re.sub(r'data-order="[^"]*"', "", text)
                  for text in (heapprof(*options, *files).stdout, through_pipes(files, *options)))
    assert one == other


def test_many_processes_add_up_and_are_judged_by_their_own_lives(dumps):
    sites = {site["function"]: site for site in answer("leaks", *dumps["processes"])["sites"]}
    brief = COUNT // 4
    assert {name: (site["verdict"], site["live_bytes"]) for name, site in sites.items()} == {
        "leak": ("growing", 40_000 * (COUNT - brief)),
        "load_settings": ("bounded", 40_000 * COUNT),
        "descend": ("bounded", 12_800 * COUNT),
        "in_brief_workers": ("unclear", 20_000 * brief)}
    assert "too short" in sites["in_brief_workers"]["evidence"]


def replaced_between_readings(dumps, victim, replacement, status):
    """The command has read the other files once by the time it opens the pipe."""
    files = [shutil.copy(path, ".") for path in dumps[10:13]]
    os.mkfifo("pipe")
    with started(COMMAND, "leaks", "--json", *files, "pipe", preload=()) as process:
        with open("pipe", "wb") as pipe:
            shutil.copy(replacement, files[victim])
            pipe.write(dumps[0].read_bytes())
        stdout, stderr = process.communicate()
    assert process.returncode == status
    return stdout, stderr


def test_a_latest_dump_that_its_process_replaces_meanwhile_counts_as_the_newer_one(dumps):
    stdout, _ = replaced_between_readings(dumps["series"], 2, dumps["series"][49], 0)
    assert sum(site["live_bytes"] for site in json.loads(stdout)["sites"]) == 52_800 + 50_000


@pytest.mark.parametrize("victim, kind", [(0, "series"), (2, "processes")])
def test_any_other_file_that_is_replaced_meanwhile_is_an_error(dumps, victim, kind):
    stdout, stderr = replaced_between_readings(dumps["series"], victim, dumps[kind][49], 2)
    assert stdout == "" and "was replaced while it was being read" in stderr
