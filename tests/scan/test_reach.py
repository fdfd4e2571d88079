"""A scan finds the blocks that are lost, calls no other block lost, and names the holders."""

import collections
import contextlib
import gzip
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.build import LIBRARY, program
from support.command import answer, by_function, heapprof, refusal
from support.expected import CERTAIN
from support.pprof import top
from support.process import dump_by_signal, numbered_dumps, run_plain, started
from support.profile import Profile

# These are the blocks and bytes that one round of `every_way` loses.
LOST = {"lost_single": (500, 163_250), "lost_list": (1000, 24_000), "lost_text": (1000, 40_000),
        "lost_tree": (630, 15_120), "lost_ring": (300, 7200), "lost_large": (2, 1_089_536),
        "lost_by_ended_thread": (1, 100), "lost_by_running_thread": (100, 5000)}


@contextlib.contextmanager
def waiting(scenario, *flags, path=None, **options):
    with started(path or program("reach.c", *flags), scenario, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process.pid


def scanned(scenario, *flags, **options):
    with waiting(scenario, *flags, **options) as pid:
        return answer("scan", pid)


def lost_blocks():
    flat = Profile("scan.pb.gz").flat("unreachable_objects")
    return {name: count for name, count in flat.items() if count}


def lost_to_valgrind(path):
    run_plain("valgrind", "--xml=yes", "--xml-file=found.xml", "--leak-check=full",
              "--show-leak-kinds=definite,indirect", "--fair-sched=yes", path, "every_way")
    records = {}
    for error in ElementTree.parse("found.xml").iter("error"):
        if error.findtext("kind").startswith("Leak_"):
            # The first check is the program's own, and the one at exit repeats it.
            stack = tuple(frame.findtext("ip") for frame in error.iter("frame"))
            site = list(error.iter("frame"))[1].findtext("fn")
            records.setdefault((site, error.findtext("kind"), stack),
                               int(error.findtext("xwhat/leakedblocks")))
    found = collections.Counter()
    for (site, _, _), blocks in records.items():
        found[site] += blocks
    return found


@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["optimised", "unoptimised"])
def test_it_finds_what_valgrind_finds_and_nothing_else(flags):
    theirs = lost_to_valgrind(program("reach.c", *flags))
    assert {*theirs, "lost_large"} == set(LOST)
    # Under valgrind the heap is at low addresses, so now and then some number happens to lie within
    # a large block and hides it. So those are taken from what the program plants.
    theirs["lost_large"] = LOST["lost_large"][0]
    result = scanned("every_way", *flags, rate=1)
    ours = lost_blocks()
    print(f"{sum(ours.values())} of valgrind's {sum(theirs.values())} blocks")
    assert all(count <= theirs[site] for site, count in ours.items()), (ours, theirs)
    assert sum(ours.values()) >= 0.99 * sum(theirs.values()) and set(ours) == set(theirs)
    assert (result["scan"], result["unreachable_objects"]) == ("complete", sum(ours.values()))
    assert result["unreachable_bytes"] == Profile("scan.pb.gz").total("unreachable_space")


def test_directly_lost_blocks_come_before_those_that_they_hold():
    sites = [site for site in scanned("every_way", rate=1)["sites"] if site["unreachable_objects"]]
    direct = {site["function"]: site["unreachable_objects"] - site["indirect_objects"]
              for site in sites}
    assert list(direct)[0] == "lost_large" and list(direct)[-1] == "lost_text"
    assert [direct[name] for name in ["lost_list", "lost_tree", "lost_ring", "lost_text"]] == [
        10, 10, 10, 0]
    words = heapprof("leaks", "scan.pb.gz").stdout
    assert "lost indirectly: held by lost blocks from `lost_list`" in words
    assert "10 blocks lost directly; the rest are held by other lost blocks" in words


def test_a_waiting_threads_vector_registers_hide_no_leak():
    scanned("lose_in_vector_register", rate=1)
    assert lost_blocks() == {"lost_in_vector": 1}


def test_each_holder_is_named():
    with waiting("every_way", rate=1) as pid:
        words = " ".join(heapprof("scan", "-n", 0, pid).stdout.split())
    assert "reachable through the global `open_orders`, then blocks from `add_order`" in words
    mapped = "memory that the program has mapped"
    expected = {"add_order": "open_orders", "held_text": "open_orders", "held_by_static": "cache",
                "held_by_middle": "middle", "held_by_end": "end", "held_by_tagged": "tagged",
                "held_by_packed": "packed", "held_by_large": "large_table",
                "held_by_thread_local": "last_answer", "held_by_key": "thread-local data",
                "held_by_stack": "the stack of thread `reach`", "held_by_mapping": mapped,
                "held_by_thread_stack": "the stack of thread `keeper`", "held_by_read_only": mapped,
                "held_by_register": "the registers of thread `spinner`",
                "held_by_fiber": "the stack of thread `reach`",
                "held_by_epoll": "an epoll set"}
    holders = by_function("leaks", "held_by", "scan.pb.gz")
    assert {name: holders[name] for name in expected} == {
        name: [root] for name, root in expected.items()}


@pytest.mark.parametrize("how, name", [
    ("strip --discard-all --keep-section=.debug_* app", "large_table"),
    ("objcopy --only-keep-debug app app.debug; strip app;"
     "objcopy --add-gnu-debuglink=app.debug app", "large_table"),
    ("strip app", "a global with no symbol in `app`")])
def test_globals_are_named_from_dwarf_or_a_debug_file(how, name):
    shutil.copy(program("reach.c"), "app")
    run_plain("bash", "-ec", how)
    sites = scanned("nothing_lost", path="./app", rate=1)["sites"]
    assert sites[0]["live_bytes"] == 8 << 20 and sites[0]["held_by"] == [name]


def test_totals_are_the_same_at_any_rate_and_sites_are_within_their_intervals():
    rounds = {"ROUNDS": "30"}
    exact = scanned("every_way", rate=1, env=rounds)
    sampled = scanned("every_way", rate="16K", seed=1, env=rounds)
    assert abs(sampled["unreachable_objects"] - exact["unreachable_objects"]) <= 3
    truth = {site["function"]: site["unreachable_bytes"] for site in exact["sites"]}
    sites = {site["function"]: site for site in sampled["sites"] if site["unreachable_bytes"]}
    assert set(sites) <= set(LOST)
    for name in "lost_single", "lost_list", "lost_text", "lost_tree":
        low, high = sites[name]["unreachable_interval"]
        assert 0.9 * low < truth[name] < 1.1 * high and low < high


def test_without_the_library_there_are_totals_sizes_and_holders():
    with waiting("every_way", preload=()) as pid:
        result = heapprof("scan", pid)
    assert "there are no stacks, since the process does not have the library" in result.stderr
    assert "[blocks of up to 64 B] the global `open_orders`" in " ".join(result.stdout.split())
    found = answer("leaks", "scan.pb.gz")
    blocks, size = map(sum, zip(*LOST.values()))
    assert 0.99 * blocks <= found["unreachable_objects"] <= blocks
    assert 0.99 * size <= found["unreachable_bytes"] <= size + 16 * blocks + 4096
    assert top("-sample_index=inuse_objects", "scan.pb.gz", column="cum")[
        "[the global `open_orders`]"] == 2000


def test_profiled_descendants_are_scanned_too():
    script = 'for way in every_way nothing_lost; do LD_PRELOAD=$0 "$1" $way <&3 & done 3<&0; wait'
    with started("sh", "-c", script, LIBRARY, program("reach.c"), preload=(), rate=1) as shell:
        assert shell.stdout.read(12).count("ready") == 2
        found = answer("scan", shell.pid)
    assert found["unreachable_objects"] == sum(lost_blocks().values()) > 3500
    assert [site["live_bytes"] for site in found["sites"] if site["function"] == "add_order"] == [
        2 * 24_000]
    assert answer("leaks", *numbered_dumps())["heap_objects"] == found["heap_objects"]


def test_the_other_verbs_and_pprof_read_its_profile():
    with waiting("every_way", rate=1) as pid:
        plain = dump_by_signal(pid)
        heapprof("scan", pid, "-o", "found.pb.gz")
    lost = LOST["lost_text"][1]
    kind = "--sample-index=unreachable_space"
    assert top(kind[1:].replace("-index", "_index"), "found.pb.gz")["lost_text"] == lost
    assert by_function("top", "flat", kind, "found.pb.gz")["lost_text"] == lost
    assert f"lost_text {lost}" in heapprof("flame", "--folded", kind, "found.pb.gz").stdout
    assert "open_orders" in heapprof("report", "found.pb.gz").stdout
    profile = Profile("found.pb.gz")
    assert list(profile.units)[:8] == list(plain.units)[:8]
    assert +collections.Counter(profile.flat("inuse_space")) == +collections.Counter(
        plain.flat("inuse_space"))
    heapprof("leaks", "--fail", "found.pb.gz", status=1)


def test_a_budget_for_lost_bytes_and_suppressions():
    scanned("every_way", rate=1)
    result = heapprof("check", "--max-unreachable", "1M", "scan.pb.gz", status=1)
    assert "lost_large" in result.stdout
    heapprof("check", "--max-unreachable", "2M", "scan.pb.gz")
    # What a suppressed leak holds goes with it.
    Path("known").write_text("".join(f"leak:{name}\n" for name in LOST if name != "lost_text"))
    heapprof("check", "--max-unreachable", 0, "--suppressions", "known", "scan.pb.gz")
    assert answer("leaks", "--suppressions", "known", "scan.pb.gz")["unreachable_objects"] == 0
    Path("known").write_text("leak:hold_blocks\n")
    heapprof("check", "--max-inuse", "2M", "scan.pb.gz", status=1)
    heapprof("check", "--max-inuse", "2M", "--suppressions", "known", "scan.pb.gz")


def test_a_budget_for_lost_bytes_needs_a_scan():
    with waiting("nothing_lost", rate=1) as pid:
        dump_by_signal(pid)
        assert "Unreachable: nothing" in heapprof("scan", "--fail", pid).stdout
    heapprof("check", "--max-unreachable", 0, "scan.pb.gz")
    assert "needs profiles that heapprof scan" in refusal("check", "--max-unreachable", 0)
    found = answer("leaks")
    assert (found["scan"], found["unreachable_bytes"], found["sites"][0]["held_by"]) == (None,) * 3


def test_leaks_suggests_the_scan_when_it_would_help():
    with started(program("live.c"), "leak_steadily") as process:
        process.stdout.readline()
        while answer("leaks", dump_by_signal(process.pid) and "heap.pb.gz")["growing"] == 0:
            pass
        assert f"heapprof scan {process.pid} " in " ".join(heapprof("leaks").stdout.split())
        assert "not proof" not in heapprof("scan", process.pid).stdout
        process.communicate(timeout=60)
    os.remove("heap.pb.gz")
    heapprof("run", program("dumps.c"), "hold", 50)
    assert "heapprof run --leak-check" in " ".join(heapprof("leaks").stdout.split())


def test_blocks_that_were_freed_behind_our_back_are_corrected():
    with waiting("free_behind_back", rate=1) as pid:
        assert dump_by_signal(pid).counts("freed_unseen")[2] == 300
        result = heapprof("scan", "--json", pid)
    profile = Profile("scan.pb.gz")
    assert profile.counts("freed_unseen")[2:] == (1, CERTAIN) == (1, profile.total("born_space"))
    assert profile.losses == {"lost_frees": 299}
    assert json.loads(result.stdout)["unreachable_bytes"] == 0


def test_the_contents_of_the_heap_are_in_no_output():
    with waiting("every_way", rate=1) as pid:
        results = [heapprof("scan", "-n", 0, *option, pid) for option in ([], ["--json"])]
    assert os.listdir() == ["scan.pb.gz"]
    assert b"secret" not in gzip.decompress(Path("scan.pb.gz").read_bytes())
    assert not any("secret" in result.stdout + result.stderr for result in results)


@pytest.mark.parametrize("scans", [15, pytest.param(200, marks=pytest.mark.full)])
@pytest.mark.parametrize("options", [{"rate": 1}, {"preload": ()}], ids=["exact", "unprofiled"])
def test_no_block_of_a_busy_program_is_called_unreachable(scans, options):
    with waiting("busy", **options) as pid:
        results = [answer("scan", "-n", 1, pid) for _ in range(scans)]
    assert not any(result["unreachable_objects"] for result in results)
    # On a crowded machine the pauses are long, so there may be no time to try again.
    assert sum(result["scan"] == "complete" for result in results) > scans / 2
    assert max(result["heap_objects"] or 0 for result in results) > 10_000


def test_bad_input_is_refused_before_the_process_is_touched():
    assert "scan takes a process id, not 'app'" in refusal("scan", "app")
    assert "--max-pause takes a time" in refusal("scan", "--max-pause", "soon", 1)
    with waiting("nothing_lost") as pid:
        assert "nowhere/out: cannot write" in refusal("scan", "-o", "nowhere/out", pid)
        assert "missing" in refusal("scan", "--suppressions", "missing", pid)
        assert "-n takes" in refusal("scan", "-n", "many", pid)
    assert os.listdir() == []
