"""Runs the fuzzers: briefly and repeatably, or under `make fuzz` for FUZZ_SECONDS each."""

import gzip
import os
import random
import re
from pathlib import Path

import pytest

from support.build import BUILD, DATA, program
from support.command import heapprof, hostile_profile, made_up_profile
from support.footprint import large
from support.process import run, run_plain, started, without_randomisation

SECONDS = int(os.environ.get("FUZZ_SECONDS", 0))


def fuzz(name, seeds, runs=1000, **options):
    os.mkdir("corpus")
    for index, seed in enumerate(seeds):
        Path("corpus", str(index)).write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    result = run_plain(*without_randomisation(), BUILD / "fuzz" / name, "corpus", *length,
                       "-timeout=20", f"-artifact_prefix={BUILD}/fuzz/", status=None,
                       time_limit=SECONDS + 300, **options)
    assert result.returncode == 0, result.stderr[-5000:]
    print(name, re.search(r"Done \d+ runs.*", result.stderr)[0])


def test_profile_readers():
    run(program("planted.c", "-rdynamic"), "ambiguous", seed=1, rate="64M")
    run(program("inlined.cc"), "containers", rate=1, out="cxx.pb.gz")
    heapprof("symbolize", "cxx.pb.gz")
    made_up_profile("dropping", {((b"malloc", b"a(int)"), b"pool::get", b"main"): 1},
                    drop_frames=b"(__)?malloc|pool::.*", keep_frames=b"pool::get[0-9]*")
    run(program("history.c", "-rdynamic"), "random_lives", 100, rate=1, out="history.pb.gz")
    with large("fragments", 100, rate=1) as process:
        heapprof("scan", process.pid)
    files = [Path(name).read_bytes()
             for name in ["heap.pb.gz", "cxx.pb.gz", hostile_profile(), "dropping", "history.pb.gz",
                          "scan.pb.gz", *sorted(DATA.glob("*.pb.gz"))]]
    fuzz("profiles", [files[0], *map(gzip.decompress, files), "a;b 1\r\n".encode("utf-16"),
                      b"main;_RINvCs1_4shop4growmEB2_;_ZZ4mainiENKUliE_clEi.cold 5\n"])


def test_text_dump_readers():
    """The seeds are short, so that most mutations meet a part that is parsed."""
    ending = (b"\nMAPPED_LIBRARIES:\n"
              b"1000-2000 r-xp 00001000 fe:00 12   /app (deleted)\n"
              b"5000-6000 r-xp 00000000 fe:00 13   /lib/libjemalloc.so.2\n"
              b"8000-9000 rw-p 00000000 00:00 0    [stack]\n")
    rows = b" 2: 96 [ 3: 144] @ 0x5010 0x1020 0x7000 (nil)\n 0: 0 [1: 9] @\n"
    seeds = [b"%warn\nheap profile: 2: 96 [4: 153] @ " + kind + b"\n" + rows + ending
             for kind in [b"heapprofile", b"heap_v2/4096", b"growth"]]
    seeds.append(b"heap_v2/512\n  t*: 2: 96 [3: 144]\n  t0: 2: 96 [3: 144] main\n"
                 b"@ 0x5010 0x1020\n  t*: 2: 96 [3: 144]\n  t0: 2: 96 [3: 144]\n" + ending)
    seeds.append(b"heap profile: 2: 96 [3: 144] @ heap/1024\n2: 96 [3: 144] @ 0x11 0x21\n"
                 b"#\t0x10\tmain.f+0x1\t/a.go:7\n#\t0x20\n\n# runtime.MemStats\n# Sys = 1\n")
    for seed in seeds:
        Path("seed").write_bytes(seed)
        heapprof("top", "seed")
    fuzz("profiles", seeds)


def test_suppression_reader():
    fuzz("suppressions", [b"# known\r\nleak:^shop*fill$\n", "leak:a".encode("utf-16")])


def test_state_reader():
    run(program("counts.c"), "peak", rate=1, state_dir="state", at_exit=0, max_memory="1M")
    run(program("history.c", "-rdynamic"), "random_lives", 100, rate=1, state_dir="state",
        at_exit=0, max_memory="1M")
    states = [path.read_bytes() for path in sorted(Path("state").iterdir())]
    states += [gzip.decompress(path.read_bytes()) for path in sorted(DATA.glob("*.state.gz"))]
    assert max(map(len, states)) <= 1 << 19  # the length that states.c gives its file
    fuzz("states", [state.rstrip(b"\0") for state in states])


@pytest.mark.parametrize("shape", [[], ["scattered"]], ids=["contiguous", "scattered"])
def test_walk_of_damaged_heaps(shape):
    with started(program("glibc_heaps.c"), "a_bit_of_everything", *shape, preload=()) as process:
        pid = process.stdout.readline().split()[0]
        assert process.stdout.readline() == "ready\n"
        seeds = [random.Random(seed).randbytes(8 << seed % 4) for seed in range(200)]
        fuzz("heaps", seeds, runs=400, env={"HEAP_PID": pid})
