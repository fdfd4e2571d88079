"""Native memory that a JavaScript or Java function keeps is blamed on that function."""

import contextlib
from pathlib import Path

import pytest
from support.attaching import waiting
from support.build import LIBRARY
from support.command import answer, heapprof
from support.process import run_plain

SOURCES = Path(__file__).parent / "sources"
pytestmark = pytest.mark.full


@contextlib.contextmanager
def leaking(*command):
    with waiting(*command, preload=[LIBRARY], signal="none") as process:
        try:
            yield process.pid
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def largest_growth(pid):
    heapprof("dump", "-o", "now.pb.gz", pid)
    return next(site for site in answer("leaks", "now.pb.gz")["sites"]
                if site["verdict"] == "growing" and site["kind"] == "heap")


def test_a_buffer_in_node():
    script = SOURCES / "buffers.js"
    with leaking("node", script) as pid:
        largest_growth(pid)
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    assert f"Start node with {' '.join(flags)}." in heapprof("leaks", "now.pb.gz").stdout
    with leaking("node", *flags, script) as pid:
        site = largest_growth(pid)
    assert (site["function"], site["file"], site["line"]) == ("remember", str(script), 4)


def test_an_inflater_in_java():
    run_plain("javac", "-d", ".", SOURCES / "Inflating.java")
    with leaking("java", "-XX:+PreserveFramePointer", "-XX:-Inline", "Inflating") as pid:
        largest_growth(pid)
        assert "jcmd PID Compiler.perfmap" in heapprof("leaks", "now.pb.gz").stdout
        run_plain("jcmd", pid, "Compiler.perfmap")
        assert largest_growth(pid)["function"] == "void Inflating.neverEnds()"
