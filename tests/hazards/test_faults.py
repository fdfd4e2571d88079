"""The Nth system call of each kind fails, for every N."""

import itertools
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.build import LIBRARY, program, shared_library
from support.expected import CERTAIN
from support.hazard import plugin
from support.process import DEFAULT_RATE, run
from support.profile import COUNTS, Profile
from support.system_calls import numbers_of

# Each function keeps this many blocks of CERTAIN bytes. The loader adds a few small ones.
TRUTH = {"held": 1, "in_plugin": 1, "numbered_site": 1200}


def large_blocks(rows, sample_type):
    result = Counter()
    for row in rows:
        result[row.frames[0].function] += row.values[sample_type] // CERTAIN
    return +result


def has_offset_for_name(row):
    return row.frames[0].function.startswith(f"{row.frames[0].module}+0x")


def admits_to_an_unknown_site(row):
    stack = [frame.function for frame in row.frames]
    return stack in (["[overflow]"], ["[incomplete]"], ["[generated code]", "[incomplete]"])


def modules_with_offsets(profile):
    return {frame.module for row in profile.rows for frame in row.frames
            if frame.function.startswith(f"{frame.module}+0x")}


def check_sites(profile):
    """A large block is under the function that made it, unless the profile says why it is not."""
    unnamed = [row for row in profile.rows if has_offset_for_name(row)]
    modules = {row.frames[0].module for row in unnamed if row.values["alloc_space"] >= CERTAIN}
    assert len(modules) <= int(profile.facts["unnamed_modules"])
    named = [row for row in profile.rows
             if not has_offset_for_name(row) and not admits_to_an_unknown_site(row)]
    made = large_blocks(named, "alloc_space")
    assert made == large_blocks(named, "inuse_space")
    assert not made - Counter(TRUTH)


def check_totals(profile, faultless):
    """The figures fall short of those of a run without a fault by just the reported losses."""
    lost_samples, lost_stacks, lost_blocks, lost_frees = (
        int(profile.facts[f"lost_{kind}"]) for kind in ["samples", "stacks", "blocks", "frees"])
    objects, space, live_objects, live_space = (
        faultless.total(kind) - profile.total(kind) for kind in COUNTS)
    assert objects == lost_samples and lost_frees == 0
    assert profile.flat("alloc_objects").get("[overflow]", 0) == lost_stacks + lost_blocks

    # No count says which blocks were lost, and a small one may have been freed since.
    small_space = faultless.total("alloc_space") % CERTAIN
    for missing, lost in [(space, lost_samples), (live_space, lost_samples + lost_blocks)]:
        large, rest = divmod(missing, CERTAIN)
        assert 0 <= large <= lost and rest <= (small_space if large < lost else 0)
    assert live_space // CERTAIN <= live_objects <= lost_samples + lost_blocks
    assert space // CERTAIN <= live_space // CERTAIN
    assert space >= lost_samples


def run_with_fault(number, nth, rate):
    shutil.rmtree("run", ignore_errors=True)
    os.mkdir("run")
    return run(program("swept.c"), "everything", plugin(), rate=rate, seed=1, at_exit=0,
               preload=[LIBRARY, shared_library("faults.c")], popen={"cwd": "run"},
               env={"FAULT": str(number), "NTH": str(nth)})


def faultless_profile(rate):
    run_with_fault(-1, 0, rate)
    profile = Profile("run/heap.pb.gz")
    assert large_blocks(profile.rows, "inuse_space") == TRUTH and profile.warnings == []
    # So that each sample stands for one block, the seed must not pick any of the small ones.
    assert rate == 1 or profile.total("alloc_objects") == sum(TRUTH.values())
    return profile


@pytest.mark.parametrize("call, rate, step", [
    *itertools.product(["mmap", "openat", "write", "renameat", "renameat2"],
                       [1, DEFAULT_RATE], [1]),
    ("close", DEFAULT_RATE, 1), ("mkdirat", DEFAULT_RATE, 1), ("pread64", DEFAULT_RATE, 5),
    pytest.param("pread64", DEFAULT_RATE, 1, marks=pytest.mark.full)])
def test_the_host_survives_the_loss_is_reported_and_a_later_dump_works(call, rate, step):
    (number,) = numbers_of([call])
    faultless = faultless_profile(rate)
    for nth in itertools.count(1, step):
        result = run_with_fault(number, nth, rate)
        if not Path("run/injected").exists():
            break
        print(f"{call} number {nth} has failed")
        errors = list(map(int, result.stdout.split()))
        failed = [index for index, error in enumerate(errors) if error]
        assert len(failed) <= 1 and result.stderr.count("cannot ") == len(failed), nth
        assert not list(Path("run").rglob(".*")), nth
        for index, path in enumerate(["heap.pb.gz", "new/second.pb.gz", "new/third.pb.gz"]):
            if index in failed:
                assert not Path("run", path).exists(), nth
                continue
            profile = Profile(Path("run", path))
            check_sites(profile)
            assert (len(modules_with_offsets(profile) - modules_with_offsets(faultless))
                    <= int(profile.facts["unnamed_modules"])), nth
            check_totals(profile, faultless)
            assert profile.losses.get("lost_dumps", 0) == sum(i < index for i in failed), nth
    assert nth > 1
