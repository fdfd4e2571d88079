"""What `leaks` and `run` say of real programs that are large for other reasons than their heaps."""

import contextlib
import re

import pytest
from support.build import ROOT, program
from support.command import answer, heapprof
from support.footprint import MIB, large
from support.process import dump_by_signal, numbered_dumps, started
from support.server import serving


def leaker():
    return program("beyond_heap.cc", "-rdynamic")


@contextlib.contextmanager
def leaking(**settings):
    with started(leaker(), "leak", **settings) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def beyond_heap(result):
    return {site["function"]: (site["kind"], site["verdict"], site["count"])
            for site in result["sites"] + result["other_sites"] if site["kind"] != "heap"}


def test_leaks_of_mappings_and_threads_show_in_an_ordinary_dump(rate):
    with leaking(rate=rate) as process:
        dump_by_signal(process.pid)
    result = answer("leaks", "heap.pb.gz")
    assert beyond_heap(result) == {
        "map_segment": ("mapping", "growing", 120), "start_worker": ("thread", "growing", 120),
        "map_scratch": ("mapping", "bounded", 1), "start_pool": ("thread", "bounded", 32)}
    assert result["resident"]["resident_bytes"] > 100 * MIB and result["resident"]["gap"] == "more"


def test_the_summary_of_run_names_them_only_if_they_grow():
    summary = heapprof("run", leaker(), "leak").stderr
    assert re.findall(r"Growing: (\w+) .* (120 \w+)", summary) == [
        ("start_worker", "120 threads"), ("map_segment", "120 mappings")]
    assert "Next: heapprof leaks" in summary
    assert "Growing" not in heapprof("run", leaker()).stderr
    assert "map_segment" not in heapprof("run", leaker(), "leak", "tidy").stderr
    assert "growing, until shutdown" in heapprof("leaks").stdout


def test_a_scan_judges_their_growth_but_not_their_reach():
    with leaking(rate=1) as process:
        heapprof("scan", "-o", "scan.pb.gz", process.pid)
    result = answer("leaks", "scan.pb.gz")
    assert {"map_segment", "start_pool", "start_worker"} <= set(beyond_heap(result))
    for site in result["sites"] + result["other_sites"]:
        assert (site["unreachable_bytes"] is None) == (site["kind"] != "heap"), site["function"]


def test_scrapers_get_neither_their_rows_nor_the_resident_history():
    with leaking(rate=1, watch_resident=1) as process:
        assert "resident_history" in dump_by_signal(process.pid).facts
        with serving(process.pid) as server:
            profile = server.profile()
    assert len(profile.units) == 4 and "resident_history" not in profile.facts
    assert profile.rows and all(any(row.values.values()) and "kind" not in row.labels
                                for row in profile.rows)


@pytest.mark.parametrize("arguments, gap, words", [
    (["fragments", 4000], "more", "as anonymous memory"),
    (["untouched"], "less", "has 4 GiB in live heap blocks")])
def test_a_gap_leads_to_memory(arguments, gap, words):
    with large(*arguments) as process:
        dump_by_signal(process.pid)
        lead = heapprof("leaks", "heap.pb.gz").stdout.splitlines()[1]
        assert words in lead and f"heapprof memory {process.pid} " in lead
        assert answer("leaks", "heap.pb.gz")["resident"]["gap"] == gap
        assert "heapprof memory scan.pb.gz " in heapprof("scan", process.pid).stdout
    assert "heapprof memory scan.pb.gz " in heapprof("leaks", "scan.pb.gz").stdout


STEADY_PYTHON = """
import concurrent.futures, json, time
with concurrent.futures.ThreadPoolExecutor(32) as pool:
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        list(pool.map(lambda size: len(json.dumps([{}] * size)), range(0, 20000, 500)))
"""

STEADY_NODE = """
const cache = new Map, end = Date.now() + 4000;
let key = 0;
(function serve() {
    for (let i = 0; i < 3000; i++) cache.set(key++ % 50000, {text: "x".repeat(50) + key});
    require("zlib").gzip(Buffer.alloc(100000), () => Date.now() < end && setTimeout(serve, 10));
})();
"""


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-c", STEADY_PYTHON],
    pytest.param(["node", "-e", STEADY_NODE], marks=pytest.mark.full),
    pytest.param(["java", ROOT / "tests/compat/sources/Steady.java"], marks=pytest.mark.full)],
    ids=["python", "node", "java"])
def test_a_steady_runtime_never_has_such_a_leak(command):
    assert "Growing" not in heapprof("run", "--every", "400ms", "--", *command).stderr
    kinds = set()
    for path in numbered_dumps():
        result = answer("leaks", "--no-symbolize", path)
        kinds |= {site["kind"] for site in result["other_sites"]}
        assert [site["evidence"] for site in result["sites"] if site["kind"] != "heap"] == []
    assert kinds == {"mapping", "thread"}
