"""The accounts of real programs add up, and what they are made to hold lands in its own part."""

import os
from pathlib import Path

import pytest
from support.build import LIBRARY, LIBRARY_BUILD
from support.command import answer
from support.compat import open_directory, postgres
from support.footprint import MIB, about, both_ways, rollup
from support.process import run_plain, started, wait_until
from support.running import children_of

full = pytest.mark.full


def parts_of(pid):
    """A program that is running may change a little between the looks."""
    before = rollup(pid)
    result = answer("memory", pid)
    least, most = sorted([before, rollup(pid)])
    assert 0.999 * least <= sum(result["parts"].values()) <= 1.001 * most
    assert result["parts"]["other"] < 0.02 * most, result["doubts"]
    return result["parts"]


def check_steps(command, steps, **options):
    """The program prints a line, and takes its next step on each line of input."""
    with started(*command, **options) as process:
        process.stdout.readline()
        parts = parts_of(process.pid)
        for part, size in steps:
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            before, parts = parts, parts_of(process.pid)
            assert parts[part] - before[part] == about(size), part


PYTHON = """
import mmap
def step(): input('done\\n')
step(); blocks = [b'x' * (20000 + i % 2) for i in range(4000)]
step(); blocks = blocks[1::2]
step(); private = mmap.mmap(-1, 30 << 20, mmap.MAP_PRIVATE); private[::4096] = b'x' * 7680
step(); shared = mmap.mmap(-1, 30 << 20); shared[::4096] = b'x' * 7680
step()
"""


@both_ways
def test_python(preload):
    check_steps(["/usr/bin/python3", "-c", PYTHON], [
        ("heap_live", 80_000_000), ("heap_free", 40_000_000), ("mapped", 30 * MIB),
        ("shared", 30 * MIB)], preload=preload)


def test_redis_on_jemalloc():
    def ask(*words):
        return run_plain("redis-cli", "-s", "socket", *words).stdout

    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 "--enable-debug-command", "yes",
                 preload=[LIBRARY_BUILD / "libheapprof-jemalloc.so"]) as server:
        wait_until(lambda: os.path.exists("socket"))
        assert ask("debug", "populate", 100000, "key", 1000) == "OK\n"
        used = int(ask("info", "memory").partition("used_memory:")[2].split()[0])
        assert parts_of(server.pid)["heap_live"] == about(used)


NODE = """
const kept = [];
process.stdin.on('data', () => { kept.push(Buffer.alloc(100 << 20, 1)); console.log('done') });
console.log('done');
"""


@full
@both_ways
def test_node(preload):
    check_steps(["node", "-e", NODE], [("heap_live", 100 * MIB)], preload=preload)


JAVA = """
class Hold {
    static void step() throws Exception { System.out.println("done"); System.in.read(); }
    public static void main(String[] words) throws Exception {
        step(); var array = new byte[200 << 20]; java.util.Arrays.fill(array, (byte) 1);
        step(); var direct = java.nio.ByteBuffer.allocateDirect(100 << 20);
        step(); System.out.println(array.length + direct.capacity());
    }
}
"""


@full
@both_ways
def test_a_jvm(preload):
    Path("Hold.java").write_text(JAVA)
    run_plain("javac", "Hold.java")
    check_steps(["java", "-Xmx1g", "Hold"], [("mapped", 200 * MIB), ("heap_live", 100 * MIB)],
                preload=preload)


@full
@both_ways
def test_postgresql_counts_its_shared_buffers_once(preload):
    with open_directory() as directory, postgres(
            directory, "--autovacuum=off", out=directory,
            preload=preload and [directory / LIBRARY.name]) as (server, client):
        client("pgbench", "-i", "-s", 5, "postgres")
        client("psql", "-c", "checkpoint", "postgres")
        wait_until(lambda: not run_plain("pgrep", "-fP", server.pid, "local", status=None).stdout)
        pids = [server.pid, *children_of(server.pid)]
        result = answer("memory", server.pid, "--tree")
        assert result["processes"] == len(pids) > 3
        anonymous, shared, files = (sum(rollup(pid, f"Pss_{kind}") for pid in pids)
                                    for kind in ["Anon", "Shmem", "File"])
        server.terminate()
        server.communicate(timeout=60)
    # heapprof itself takes a share of the libraries that it uses too, as does any other process.
    assert result["parts"]["files"] == about(files, 0.3)
    # The library's code is a file to the kernel.
    code = MIB / 4 if preload else 0
    rest = result["resident_bytes"] - result["parts"]["files"]
    assert 0.999 * (anonymous + shared) <= rest <= 1.001 * (anonymous + shared) + code
    assert result["parts"]["shared"] == about(shared, 0.01) and shared > 10 * MIB
    assert result["parts"]["other"] < 0.02 * result["resident_bytes"]
