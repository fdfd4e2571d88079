"""What `attach` prints and writes, and the other verbs on a process that it is attached to."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support.attaching import ATTACH, EARLIER, attach, attached, go_on, has_hooks, waiting
from support.build import LIBRARY, program, system_library
from support.command import COMMAND, answer, by_function, heapprof
from support.hazard import in_namespaces
from support.pprof import pprof
from support.process import numbered_dumps, run_plain, started
from support.profile import Profile
from support.running import after, children_of
from support.server import Server
from support.space import mapped

BLOCK, TURNS = 20_000, 600
EARLIER_BYTES = 2000 * BLOCK


def scenario(name, **options):
    return waiting(program("attachable.c"), name, **options)


def findings(name, *arguments, status=0, **options):
    with scenario(name, **options) as process:
        with attached(process.pid, "--json", *arguments, status=status) as command:
            go_on(process)
    result = json.loads(command.output)
    return result, {site["function"]: site for site in result["sites"]}


def test_a_planted_leak_is_found_and_the_earlier_heap_is_told():
    result, sites = findings("leak", "--rate", "32K", "--fail", status=1)
    assert [name for name, site in sites.items() if site["verdict"] == "growing"] == ["lost"]
    assert sites["lost"]["thread"] == "ingest" and sites["lost"]["file"].endswith("attachable.c")
    assert EARLIER_BYTES <= result["earlier_heap_bytes"] < 1.01 * EARLIER_BYTES
    assert result["resident"]["gap"] is None
    profile = Profile("heap.pb.gz")
    assert profile.lacks("earlier") and len(numbered_dumps()) == 1
    (warning,) = profile.warnings
    share = re.fullmatch(rf"{EARLIER} They took up to 38.2 MiB then, which is (\S+)% .*", warning)
    assert float(share[1]) == pytest.approx(100 * 2000 / (2000 + TURNS), abs=6)
    assert EARLIER in pprof("-top", "heap.pb.gz")
    assert ", attached for " in heapprof("leaks").stdout


def test_a_planted_leak_is_found_in_cxx():
    with waiting(program("attachable.cc"), "forget_sessions") as process:
        with attached(process.pid, "--rate", "32K") as command:
            go_on(process)
    assert re.findall(r"(?m)^growing .* (\S+)  attachable.cc:", command.output) == [
        "shop::open_session"]


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"])
def test_a_cache_that_turns_over_is_not_called_growing(allocator):
    preload = [system_library(allocator)] if allocator else []
    result, sites = findings("turn_over", "--rate", "32K", preload=preload)
    assert result["growing"] == 0 and sites["cached"]["verdict"] == "unclear"
    assert "replacing blocks from before the attachment" in sites["cached"]["evidence"]


@pytest.mark.parametrize("allocator", [None, "libtcmalloc_minimal.so.4"])
def test_a_leak_of_mappings_is_found_and_mallocs_own_are_not_counted(allocator):
    preload = [system_library(allocator)] if allocator else []
    result, sites = findings("leak_mappings", preload=preload)
    assert sites["map_a_segment"]["verdict"] == "growing"
    assert mapped(Profile("heap.pb.gz")) == {"map_a_segment": TURNS << 20}


def test_verdicts_count_from_the_attachment():
    with scenario("leak") as process:
        go_on(process)
        attach(process.pid, "--for", "100ms", "-o", "short.pb.gz")
    age = int(Profile("short.pb.gz").facts["uptime_ms"])
    assert os.listdir() == ["short.pb.gz"] and 100 <= age < 100 + TURNS


def test_the_other_verbs_work_meanwhile():
    with scenario("leak") as process, attached(process.pid, "--rate", 1):
        go_on(process)
        heapprof("dump", "-o", "dumped.pb.gz", process.pid)
        assert Profile("dumped.pb.gz").counts("lost") == (TURNS, TURNS * BLOCK) * 2
        with started(COMMAND, "watch", "--every", "50ms", process.pid, preload=()) as watch:
            assert any("lost" in line for line in watch.stdout)
        scanned = by_function("scan", "unreachable_objects", process.pid)
        # A register or the stack may still have the last one.
        assert TURNS - 2 <= scanned["lost"] <= TURNS
        account = answer("memory", process.pid)
        assert account["parts"]["heap_live"] > EARLIER_BYTES and account["parts"]["profiler"] > 0
        held = {site["function"]: site["resident_bytes"] for site in account["sites"]
                if site["kind"] == "heap"}
        assert 0 < held["lost"] <= TURNS * BLOCK
        assert "profiled already" in attach(process.pid, "-o", "second.pb.gz").stderr
        assert Profile("second.pb.gz").counts("lost")[0] == TURNS and has_hooks(process.pid)


def test_it_serves_http_meanwhile():
    with scenario("leak", preload=[system_library("libjemalloc.so.2")]) as process:
        with started(*ATTACH, process.pid, "--rate", 1, "--http", "127.0.0.1:0",
                     preload=()) as command:
            server = Server(command)
            assert "attached to" in command.stderr.readline()
            go_on(process)
            go_on(process)
            assert server.profile().counts("lost")[0] == 2 * TURNS
            assert server.metrics()["heapprof_allocator_allocated_bytes"] > EARLIER_BYTES
            command.send_signal(signal.SIGTERM)
            assert command.wait(60) == 0


def test_a_preloaded_process_is_only_read():
    with scenario("leak", preload=[LIBRARY], rate=1, at_exit=0) as process:
        result = attach(process.pid)
        assert "profiled already" in result.stderr and not has_hooks(process.pid)
    profile = Profile("heap.pb.gz")
    assert profile.counts("earlier")[3] == EARLIER_BYTES and profile.warnings == []


def test_descendants_are_attached_to_with_tree():
    with scenario("fork_later") as process:
        go_on(process)
        (child,) = children_of(process.pid)
        assert "left out 1 of its descendants" in attach(process.pid, "--for", "1ms", "-o",
                                                         "alone.pb.gz").stderr
        with attached(process.pid, "--tree", "--rate", 1):
            go_on(process)
        assert [len(numbered_dumps(pid)) for pid in (process.pid, child)] == [1, 1]
        assert Profile("heap.pb.gz").counts("kept") == (1, 100, 1, 100)


def test_a_process_in_a_container_keeps_its_profile_when_it_is_killed():
    """The container has only the program, libc and /proc."""
    target = program("attachable.c")
    for path in re.findall(r"(/\S+) \(", run_plain("ldd", target).stdout):
        Path(f"root{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"root{path}")
    shutil.copy(target, "root/only-inside")
    os.mkdir("root/proc")
    words = [*in_namespaces("--mount", "--pid", "--fork"), *after(
        "mount --bind root root; cd root; mount -t proc none proc; /sbin/pivot_root . .")]
    with started(*words, "/only-inside", "leak", preload=()) as outside:
        assert outside.stdout.readline() == "ready\n", outside.stderr.read()
        (pid,) = children_of(outside.pid)
        with started(*ATTACH, pid, "--rate", 1, preload=()) as command:
            assert "attached to" in command.stderr.readline()
            go_on(outside)
            os.kill(pid, signal.SIGKILL)
            output, errors = command.communicate(timeout=60)
    assert command.returncode == 0 and "has ended" in errors
    assert re.search(r"(?m)^growing .* lost  attachable.c:", output)
    assert Profile("heap.pb.gz").counts("lost")[3] == TURNS * BLOCK
