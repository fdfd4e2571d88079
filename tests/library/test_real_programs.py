"""Debian's own builds, against tools that share no code with us."""

import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from support.build import LIBRARY, shared_library
from support.compat import signal_for_redis
from support.pprof import top
from support.process import dump_by_signal, profile_of, run, run_plain, started, wait_until
from support.profile import Profile

PYTHON_ENVIRONMENT = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
PYTHON_WORK = """
import json, re, sqlite3, decimal
data = [json.loads(json.dumps({"key": [i, str(i)]})) for i in range(3000)]
print(len(re.findall(r"\\d+", repr(data))), decimal.Decimal(1) / 7)
"""
SQL_WORK = """
create table t(a, b); create index by_b on t(b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
insert into t select i, printf('%x%d', i * 7919 % 10007, i) from n;
select count(*), max(b) from t group by a % 3;
"""
CXX_WORK = """
template <int N> struct F { static int f(int x) { return x * F<N - 1>::f(x + N); } };
template <> struct F<0> { static int f(int x) { return x; } };
int g(int x) { return F<12>::f(x); }
"""
WORKLOADS = {
    "python3": (["/usr/bin/python3", "-"], PYTHON_WORK),
    "sqlite3": (["sqlite3"], SQL_WORK),
    "clang++": (["clang++", "-O1", "-S", "-o", "-", "-x", "c++", "-"], CXX_WORK),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_stack_equals_libgccs(name):
    command, work = WORKLOADS[name]
    pid = run(*command, stdin=work, env=PYTHON_ENVIRONMENT, rate=1, depth=1024,
              preload=[LIBRARY, shared_library("witness.c")]).pid
    theirs = {key: count for key, count in struct.iter_unpack(
        "QQ", Path(f"witness.{pid}").read_bytes()) if count}
    ours, longer = Counter(), 0
    for row in Profile("heap.pb.gz").rows:
        keys = [0]
        # Python's frames have no address.
        for frame in (frame for frame in row.frames if frame.address or not frame.file):
            keys.append((keys[-1] * 1000003 + frame.address) % 2**64)
        # libgcc stops at code without unwind data, such as that which runs a library's destructors.
        key = next((key for key in reversed(keys) if key in theirs), keys[-1])
        longer += row.values["alloc_objects"] * (key != keys[-1])
        ours[key] += row.values["alloc_objects"]
    print(f"{name}: {sum(ours.values())} allocations, {len(ours)} distinct stacks")
    assert len(ours) > 200 and longer < 5
    # pytest would take minutes to show how two such tables differ.
    differing = [key for key in {*ours, *theirs} if ours[key] != theirs.get(key, 0)]
    assert len(differing) == 0


@pytest.mark.long
@pytest.mark.parametrize("name", WORKLOADS)
def test_totals_are_within_one_percent_of_valgrinds(name):
    command, work = WORKLOADS[name]
    report = run_plain("valgrind", "--undef-value-errors=no", "--leak-check=no", *command,
                       stdin=work, env=PYTHON_ENVIRONMENT, time_limit=300).stderr.replace(",", "")
    theirs = re.search(r"total heap usage: (\d+) allocs \d+ frees (\d+) bytes", report).groups()
    profile = profile_of(*command, stdin=work, env=PYTHON_ENVIRONMENT, rate=1, depth=8)
    ours = profile.total("alloc_objects"), profile.total("alloc_space")
    print(f"{name}: ours {ours}, valgrind's {theirs}")
    assert ours == pytest.approx(tuple(map(int, theirs)), rel=0.01)


def top_after_signal(*where):
    assert dump_by_signal(*where).losses == {}
    return top("-sample_index=alloc_objects", "heap.pb.gz", column="cum")


def test_the_three_lines_work_on_python():
    work = "x = [str(i) for i in range(10**6)]; print(flush=True); input()"
    with started("/usr/bin/python3", "-c", work, env=PYTHON_ENVIRONMENT) as process:
        process.stdout.readline()
        assert top_after_signal(process.pid)["_PyEval_EvalFrameDefault"] > 10**6


def test_the_three_lines_work_on_sqlite():
    with started("sqlite3") as process:
        print(SQL_WORK.replace("20000", "300000"), file=process.stdin, flush=True)
        process.stdout.readline()
        assert top_after_signal(process.pid)["sqlite3VdbeExec"] > 1000


def test_the_three_lines_work_on_redis():
    signal = signal_for_redis()
    with started("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 signal=signal) as server:
        wait_until(lambda: os.path.exists("redis.sock"))
        run_plain("redis-benchmark", "-s", "redis.sock", "-t", "set", "-r", 10**6, "-d", 1000,
                  "-n", 50000, "-P", 50)
        assert top_after_signal(server.pid, signal)["setGenericCommand"] > 0
        assert run_plain("redis-cli", "-s", "redis.sock", "ping").stdout == "PONG\n"
