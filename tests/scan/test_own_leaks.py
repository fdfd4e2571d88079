"""The heapprof command passes its own leak check."""

import shutil

import pytest
from support.build import program
from support.command import COMMAND, heapprof
from support.process import started


def checked(*words, status=0):
    result = heapprof("run", "--leak-check", "--out", "checked/", COMMAND, *words, status=status)
    assert "heapprof: no leaks in the " in result.stderr, result.stderr
    assert "cannot check" not in result.stderr


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    for name, steps in ("old", ["keep"]), ("heap", ["keep", "list", "many", "holders"]):
        heapprof("run", "--leak-check", "--error-exitcode", "0", "--keep", "0", "--out",
                 folder / f"{name}.pb.gz", program("endings.c"), *steps)
    return folder


@pytest.mark.parametrize("words, status", [
    ("top", 0), ("top --json --by line --focus lose --blame", 0), ("list lose_many", 0),
    ("leaks", 0), ("leaks --json", 0), ("churn", 0), ("diff old.pb.gz heap.pb.gz", 0),
    ("flame -o out.svg", 0), ("report -o out.html", 0), ("check --max-inuse 1", 1),
    ("symbolize heap.pb.gz", 0), ("top missing", 2),
    ("run --rate 1 ls", 0)])
def test_a_verb_leaks_nothing(profiles, words, status):
    shutil.copytree(profiles, ".", dirs_exist_ok=True)
    checked(*words.split(), status=status)


@pytest.mark.parametrize("verb", ["dump", "scan"])
def test_reading_a_process_leaks_nothing(verb):
    with started("sh", "-c", "echo ready; read word", rate=1, state_dir="state") as process:
        process.stdout.readline()
        checked(verb, process.pid)
