"""What `memory` says of a cgroup, and what it gives when it may not pause the process."""

import json
import re
from pathlib import Path

import pytest
from support.command import COMMAND, answer, heapprof
from support.footprint import MIB, about, both_ways, large, rollup, sites
from support.hazard import require_root
from support.process import run_plain, started, wait_until
from support.running import after, status_of

LIVE = 40_000_000 + 20 * MIB


def check_sum(result, pid, share=0.001):
    known = sum(size for size in result["parts"].values() if size is not None)
    assert known == result["resident_bytes"] == about(rollup(pid), share)


def check_unwalked(result, pid, cause):
    """What only a walk can tell is unknown, and is not passed off as 0."""
    check_sum(result, pid)
    assert {result["parts"]["heap_free"], result["trimmable_bytes"], result["pause_ms"]} == {None}
    assert result["advice"] == []
    assert "its free part is unknown" in result["doubts"][0] and cause in result["doubts"][0]


@both_ways
def test_a_process_that_a_debugger_holds_gets_what_proc_allows(preload):
    with (large("live_blocks", preload=preload, rate=1) as process,
          started("strace", "-o", "/dev/null", "-p", process.pid, preload=())):
        wait_until(lambda: status_of(process.pid)["TracerPid"] != "0")
        result = answer("memory", process.pid)
        check_unwalked(result, process.pid, "strace (pid")
        text = heapprof("memory", process.pid).stdout
    assert re.search(r"unknown +- +free heap", text)
    assert ("globals, at least" in text) == (not preload)
    if preload:
        assert result["parts"]["heap_live"] == about(LIVE)
        assert sites(result, "heap")["load_cache"] == about(40_000_000)
    else:
        assert result["parts"]["heap_live"] is None and result["parts"]["other"] == about(LIVE)


def test_a_pause_that_would_be_too_long_is_not_made():
    with large("mappings") as process:
        result = answer("memory", process.pid, "--max-pause", "1ms")
        check_unwalked(result, process.pid, "--max-pause")
    assert sites(result, "mapping")["map_segment"] == 60 * MIB


def test_another_user_gets_the_kernel_s_totals_and_the_cause():
    require_root()
    with large("shared") as process, open(COMMAND) as command:
        result = json.loads(run_plain(
            f"/proc/self/fd/{command.fileno()}", "memory", "--json", process.pid,
            popen={"user": 65534, "pass_fds": [command.fileno()], "cwd": "/"}).stdout)
        # The status file has counters that lag a little.
        check_sum(result, process.pid, 0.02)
    assert result["parts"]["shared"] == about(40 * MIB) and result["parts"]["heap_live"] is None
    (doubt,) = result["doubts"]
    assert "Only the kernel's totals" in doubt and "belongs to the user root" in doubt


def write_group(version, path, limit):
    """It has 400 MiB in use: 100 anonymous, 200 of page cache, 90 of tmpfs and 10 of the kernel."""
    figures = {1: {"total_rss": 100, "total_cache": 290, "total_shmem": 90},
               2: {"anon": 100, "file": 290, "shmem": 90}}[version]
    names = {1: ["limit_in_bytes", "usage_in_bytes"], 2: ["max", "current"]}[version]
    group = Path("groups", "memory" if version == 1 else "", path)
    group.mkdir(parents=True, exist_ok=True)
    for name, size in zip(names, [limit, 400]):
        (group / f"memory.{name}").write_text(f"{size * MIB}\n")
    (group / "memory.stat").write_text(("cache 1\n" if version == 1 else "") + "".join(
        f"{name} {size * MIB}\n" for name, size in figures.items()))


@pytest.mark.parametrize("version", [1, 2])
def test_the_tightest_cgroup_is_shown_with_what_else_counts_against_it(version):
    require_root()
    write_group(version, "pod", 1000)
    write_group(version, "pod/box", 4000)
    Path("membership").write_text({1: "4:memory:/pod/box\n0::/\n", 2: "0::/pod/box\n"}[version])
    with large("live_blocks") as process:
        text = run_plain("unshare", "--mount", *after(
            "mount --bind groups /sys/fs/cgroup;"
            f"mount --bind membership /proc/{process.pid}/cgroup"),
            COMMAND, "memory", process.pid, "-o", "saved.pb.gz").stdout
        own = rollup(process.pid, "Anonymous")
    assert answer("memory", "saved.pb.gz")["cgroup"] == {
        "path": "/pod", "limit_bytes": 1000 * MIB, "used_bytes": 400 * MIB,
        "anonymous_bytes": 100 * MIB, "cache_bytes": 200 * MIB, "shared_bytes": 90 * MIB,
        "kernel_bytes": 10 * MIB}
    assert "The cgroup /pod uses 400 MiB of its limit of 1000 MiB" in text
    others = re.search(r"([\d.]+) MiB .* anonymous memory of other processes", text)[1]
    assert float(others) * MIB == about(100 * MIB - own, 0.01)
