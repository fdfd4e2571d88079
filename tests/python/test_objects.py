"""Python's small objects are counted once, and the arenas beneath them are not counted again."""

import pytest
from support.command import heapprof
from support.process import profile_of
from support.profile import Profile
from support.python import (DEBIAN, SCRIPTS, each_python, each_python_with_lock, extension_path,
                            python_frames, rows_at, total_at)

COUNTED = SCRIPTS / "counted.py"
COUNT = 20_000
FILLING = 'b"x" * length'


def filled_for(profile, caller, sample_type):
    """pymalloc has malloc make its records of arenas on the same line. Those are larger."""
    return sum(row.values[sample_type] for row in rows_at(profile, COUNTED, FILLING)
               if python_frames(row)[1].function == caller and row.labels["bytes"] <= 1024)


def check_counts(profile, tolerance=0.0):
    for caller, size in [("small", 112), ("largest", 512), ("large", 513), ("freed", 208)]:
        for kind, amount in ("objects", COUNT), ("space", COUNT * size):
            assert filled_for(profile, caller, f"alloc_{kind}") == pytest.approx(
                amount, rel=tolerance), caller
            assert filled_for(profile, caller, f"inuse_{kind}") == pytest.approx(
                0 if caller == "freed" else amount, rel=tolerance), caller
    assert total_at(profile, "mapped_space", COUNTED, FILLING) == 0 and profile.losses == {}


@each_python
def test_each_object_counts_once(python):
    profile = profile_of(python, COUNTED, rate=1, python="objects", env=extension_path(python))
    check_counts(profile)
    assert [total_at(profile, kind, COUNTED, "resize()") for kind in ["alloc_space", "inuse_space"]
            ] == [3000 + 300 + 100 + 5000 + 40 + 70, 300 + 5000]


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_estimates_are_unbiased(allocator):
    profile = profile_of(DEBIAN, COUNTED, rate=2048, seed=1, python="objects",
                         env={**extension_path(DEBIAN), "PYTHONMALLOC": allocator})
    check_counts(profile, tolerance=0.12)


def test_development_mode_pads_blocks_and_they_still_count_once():
    profile = profile_of(DEBIAN, "-X", "dev", COUNTED, rate=1, python="objects",
                         env=extension_path(DEBIAN))
    for caller in "small", "largest", "large":
        assert filled_for(profile, caller, "inuse_objects") == pytest.approx(COUNT, abs=9)


@each_python_with_lock
def test_without_objects_the_arenas_point_to_the_line(python):
    profile = profile_of(python, COUNTED, env=extension_path(python))
    assert total_at(profile, "mapped_space", COUNTED, FILLING) == pytest.approx(
        COUNT * (112 + 512), abs=3 << 20)


def test_a_mapping_of_an_arenas_size_is_still_the_programs():
    code = "import mmap, os; kept = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE); os._exit(0)"
    profile = profile_of(DEBIAN, "-c", code, python="objects")
    assert sum(row.values["mapped_space"] for row in profile.rows
               if row.labels["bytes"] == 1 << 20) == 1 << 20


@pytest.mark.parametrize("options, setting, mode", [
    ([], {}, "objects"), ([], {"python": "frames"}, "frames"), (["--leak-check"], {}, "frames")])
def test_what_run_asks_for(options, setting, mode):
    heapprof("run", *options, "--", DEBIAN, "-S", "-c", "bytes(10**7)", status=None, **setting)
    assert Profile("heap.pb.gz").facts["python_mode"] == mode
