"""How often `leaks` is right about shapes whose truth is known. SHAPE_SEEDS sets the number of
seeds, FIRST_SHAPE_SEED the first, and -rP shows the counts."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.build import FLAGS
from support.command import answer, heapprof
from support.process import run, run_plain

HERE = Path(__file__).parent
FIRST_SEED = int(os.environ.get("FIRST_SHAPE_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SHAPE_SEEDS", 3)))
SHAPE = re.compile(r"\b(?:grows|flat)_\w+")


def build(source):
    if source.suffix == ".rs":
        run_plain("/usr/bin/rustc", "--edition=2021", "-Dwarnings", "-O", "-g",
                  "--crate-type=staticlib", "-o", "shapes.a", source)
    run_plain("gcc", *FLAGS, "-c", HERE / "driver.c")
    run_plain("g++" if source.suffix == ".cc" else "gcc", *FLAGS, "-rdynamic", "-o", source.name,
              "driver.o", "shapes.a" if source.suffix == ".rs" else source, "-lm", "-ldl")
    return Path(source.name).resolve()


def dumps_of(program, seed):
    run(program, seed, "exit", seed=seed, out="exit.pb.gz")
    run(program, seed, "kill", seed=seed + 1000, state_dir="state", status=-signal.SIGKILL)
    heapprof("dump", "-o", "killed.pb.gz", "state")
    shutil.rmtree("state")
    return ["live.pb.gz", "exit.pb.gz", "killed.pb.gz"]


def verdicts_in(dump):
    """A shape may allocate on several lines. It gets the worst of their verdicts."""
    found = {}
    for site in answer("leaks", dump)["sites"]:
        for name in SHAPE.findall(site["function"]):
            found.setdefault(name, []).append(site["verdict"])
    return {name: min(verdicts, key=["growing", "unclear", "bounded"].index)
            for name, verdicts in found.items()}


def allowed_errors(target):
    """Twenty seeds are held to the target itself. Fewer can only show that it is clearly missed, by
    three standard deviations. Errors come in pairs, since two of the dumps are of one run."""
    return target if len(SEEDS) >= 20 else target + 3 * (2 * target)**0.5


@pytest.mark.long
@pytest.mark.parametrize("family", ["tuning_basic", "tuning_services", "held_out"])
def test_growing_shapes_are_found_and_flat_ones_are_left_alone(family):
    counts = Counter()
    for source in sorted(HERE.glob(f"{family}.*")):
        program = build(source)
        shapes = set(SHAPE.findall(source.read_text()))
        for seed in SEEDS:
            for dump in dumps_of(program, seed):
                verdicts = verdicts_in(dump)
                for name in shapes:
                    verdict = verdicts.get(name, "unlisted")
                    kind = name.split("_")[0]
                    counts.update([(name, verdict), (kind, verdict), (kind, dump, verdict)])
                    if (verdict == "growing") != (kind == "grows"):
                        print(f"wrong: {name} is {verdict} in {dump}, with seed {seed}")
    for key, count in sorted(counts.items()):
        print(*key, count)

    def total(kind):
        return sum(counts[kind, each] for each in ["growing", "unclear", "bounded", "unlisted"])

    assert total("grows") - counts["grows", "growing"] <= allowed_errors(0.02 * total("grows"))
    assert counts["flat", "growing"] <= allowed_errors(0.01 * total("flat"))
