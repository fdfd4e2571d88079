"""Runs the fuzzers: briefly and repeatably, or under `make fuzz` for FUZZ_SECONDS each."""

import gzip
import os
import re
from pathlib import Path

from support.build import BUILD, DATA, program
from support.command import heapprof, hostile_profile, made_up_profile
from support.process import run, run_plain, without_randomisation

SECONDS = int(os.environ.get("FUZZ_SECONDS", 0))


def fuzz(name, seeds):
    os.mkdir("corpus")
    for index, seed in enumerate(seeds):
        Path("corpus", str(index)).write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-runs=1000", "-seed=1"]
    result = run_plain(*without_randomisation(), BUILD / "fuzz" / name, "corpus", *length,
                       "-timeout=20", f"-artifact_prefix={BUILD}/fuzz/", status=None,
                       time_limit=SECONDS + 300)
    assert result.returncode == 0, result.stderr[-5000:]
    print(name, re.search(r"Done \d+ runs.*", result.stderr)[0])


def test_profile_readers():
    run(program("planted.c", "-rdynamic"), "ambiguous", seed=1, rate="64M")
    run(program("inlined.cc"), "containers", rate=1, out="cxx.pb.gz")
    heapprof("symbolize", "cxx.pb.gz")
    made_up_profile("dropping", {((b"malloc", b"a(int)"), b"pool::get", b"main"): 1},
                    drop_frames=b"(__)?malloc|pool::.*", keep_frames=b"pool::get[0-9]*")
    run(program("history.c", "-rdynamic"), "random_lives", 100, rate=1, out="history.pb.gz")
    files = [Path(name).read_bytes()
             for name in ["heap.pb.gz", "cxx.pb.gz", hostile_profile(), "dropping", "history.pb.gz",
                          *sorted(DATA.glob("*.pb.gz"))]]
    fuzz("profiles", [files[0], *map(gzip.decompress, files), "a;b 1\r\n".encode("utf-16"),
                      b"main;_RINvCs1_4shop4growmEB2_;_ZZ4mainiENKUliE_clEi.cold 5\n"])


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
