"""The programs of footprint.c, and what the kernel says of them."""

import contextlib
from pathlib import Path

import pytest

from support.build import LIBRARY, program
from support.command import answer
from support.process import started, wait_until
from support.running import status_of

MIB = 1 << 20

both_ways = pytest.mark.parametrize("preload", [(LIBRARY,), ()], ids=["preloaded", "bare"])


def rollup(pid, field="Rss"):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * int(text.partition(f"\n{field}:")[2].split()[0])


def await_ready(process):
    assert process.stdout.readline() == "ready\n"
    wait_until(lambda: all(status_of(thread.name)["State"][0] == "S"
                           for thread in Path(f"/proc/{process.pid}/task").iterdir()))


@contextlib.contextmanager
def large(*arguments, path=None, **options):
    with started(path or program("footprint.c"), *arguments, **options) as process:
        await_ready(process)
        yield process


def apply_remedy(process):
    """Returns by how much the process shrank."""
    before = rollup(process.pid, "Anonymous")
    print(file=process.stdin, flush=True)
    await_ready(process)
    return before - rollup(process.pid, "Anonymous")


def account(pid, *arguments):
    """The parts have to add up to the kernel's figure, with next to nothing unexplained."""
    before = rollup(pid)
    result = answer("memory", pid, *arguments)
    assert 0.999 * before <= result["resident_bytes"] <= 1.001 * rollup(pid)
    assert sum(result["parts"].values()) == result["resident_bytes"]
    assert result["parts"]["other"] < 0.001 * result["resident_bytes"], result["doubts"]
    return result


def account_of(*arguments, **options):
    with large(*arguments, **options) as process:
        return account(process.pid)


def sites(result, kind, among="sites"):
    found = {}
    for site in result[among]:
        if site["kind"] == kind:
            found[site["function"]] = found.get(site["function"], 0) + site["resident_bytes"]
    return found


def remedies(result):
    return {remedy["remedy"]: remedy["bytes"] for remedy in result["advice"]}


def about(size, share=0.05):
    return pytest.approx(size, rel=share)
