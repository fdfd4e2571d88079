"""Programs from Debian, which have no frame pointers and few symbols."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.build import GO_CACHE, ROOT
from support.process import run_plain, started, wait_until
from support.timing import share_of_whole_stacks

PROGRAMS = ROOT / "bench" / "programs"
COMMANDS = {"python3": ["/usr/bin/python3", "parse.py"],
            "sqlite3": ["sqlite3", ":memory:", ".read queries.sql"]}


def function_starts(path):
    listing = run_plain("readelf", "--debug-dump=frames", "--debug-dump=no-follow-links", path)
    return [(int(start, 16), int(end, 16))
            for start, end in re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", listing.stdout)]


def without_aliases(counts):
    """Some of libc's functions have several names, and the two tools do not pick the same."""
    result = Counter()
    for name, count in counts.items():
        name = re.sub(r"^(__GI_)?(__libc_)?(c(?=free))?|@.*", "", name)
        result[name.replace("memmove", "memcpy")] += count
    return result


def perfs_functions():
    """perf has only addresses for a function without a symbol. readelf says where that begins."""
    script = run_plain("perf", "script", "-fi", "perf.data", "--show-mmap-events", "-F",
                       "ip,sym,dso").stdout
    counts, starts, shifts = Counter(), {}, {}
    for line in script.splitlines():
        if mapped := re.search(r"MMAP2 .*\[(\w+)\(\w+\) @ (\w+) .*\]: r-xp (/.*)", line):
            is_fixed = "EXEC" in run_plain("readelf", "-h", mapped[3]).stdout
            shifts[mapped[3]] = 0 if is_fixed else int(mapped[1], 0) - int(mapped[2], 0)
        elif sample := re.fullmatch(r" *(\w+) (.*) \((/.*)\)", line):
            address, name, path = int(sample[1], 16) - shifts[sample[3]], sample[2], sample[3]
            # The linker's stubs have no symbols, so we show them as one function.
            if name in ("[unknown]", "_init") or name.endswith("@plt"):
                if path not in starts:
                    starts[path] = function_starts(path)
                start = next((low for low, high in starts[path] if low <= address < high), address)
                name = f"{os.path.basename(path)}+{start:#x}"
            counts[name] += 1
    return counts


@pytest.mark.parametrize("name", COMMANDS)
def test_stacks_are_whole_and_the_top_ten_are_those_of_perf(way, name):
    """Both sample the same run, so only chance is between them."""
    for source in "parse.py", "queries.sql":
        shutil.copy(PROGRAMS / source, ".")
    profile = way.record("--hz", 1999, "--", "perf", "record", "-qBN", "-o", "perf.data", "-e",
                         "cpu-clock:u", "-F", 1801, *COMMANDS[name])
    profile.rows = [row for row in profile.rows if row.thread == name]
    assert share_of_whole_stacks(profile) >= 0.99
    ours, theirs = without_aliases(profile.flat("samples")), without_aliases(perfs_functions())
    print(ours.most_common(10), theirs.most_common(10), sep="\n")
    for function in {function for each in (ours, theirs) for function, _ in each.most_common(10)}:
        share = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        deviation = (share / ours.total() + share / theirs.total()) ** 0.5
        assert ours[function] / ours.total() == pytest.approx(
            theirs[function] / theirs.total(), abs=4.5 * deviation), function


def test_most_of_clangs_stacks_are_whole(way):
    shutil.copy(PROGRAMS / "templates.cc", ".")
    profile = way.record("--hz", 499, "--", "clang++", "-O1", "-c", "templates.cc")
    assert share_of_whole_stacks(profile) >= 0.7
    assert re.search(r"Inside malloc and free: .*\n.*caller\n.* (clang|llvm)::", profile.summary)


def test_go_is_followed_by_its_debug_data(way):
    Path("sum.go").write_text("""package main
        import "crypto/sha512"
        func main() { for i, b := 0, make([]byte, 1<<20); i < 200; i++ { sha512.Sum512(b) } }
        """)
    run_plain("go", "build", "sum.go", env={"GOCACHE": str(GO_CACHE)})
    profile = way.record("--hz", 499, "--", "./sum")
    assert profile.cum("cpu")["main.main"] > 0.7 * profile.total("cpu")


def test_redis_under_load_running_and_waiting(way):
    with started(*way.user, "redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 preload=()) as redis:
        wait_until(lambda: os.path.exists("socket"))
        with started("redis-benchmark", "-s", "socket", "-t", "set,lpush,lpop", "-r", 20_000, "-P",
                     16, "-l", "-q", preload=()):
            profile = way.record(redis.pid, "--for", "1s", "--hz", 999)
            threads = way.heapprof("threads", redis.pid).stdout
        result = way.heapprof("cpu", "--wall", "--for", "0.2s", "--json", redis.pid)
    idle = json.loads(result.stdout)
    assert share_of_whole_stacks(profile) >= 0.99
    assert profile.cum("cpu")["processCommand"] > 0
    assert "bioProcessBackgroundJobs" in threads and "[incomplete]" not in threads
    assert "libjemalloc" in threads and idle["allocator"]["value"] < 0.05 * idle["total"]
