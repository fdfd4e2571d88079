"""At rate 1 every value is exact."""

import pytest
from support.build import program
from support.expected import (Plan, check_entry_points, check_every_form, check_known,
                              check_traded_blocks)
from support.process import profile_of, run


@pytest.mark.emulated
def test_each_site_has_exactly_its_allocations():
    check_known(profile_of(program("counts.c"), "known", rate=1))


@pytest.mark.emulated
def test_eight_threads_that_free_each_others_blocks_are_exact():
    check_traded_blocks(profile_of(program("counts.c"), "threads_trade_blocks", rate=1))


@pytest.mark.emulated
def test_every_c_entry_point_counts_once():
    profile = profile_of(program("counts.c"), "entry_points", 4096, rate=1)
    check_entry_points(profile, Plan(rate=1, size=4096, rounds=1))


@pytest.mark.emulated
def test_every_form_of_new_and_delete_counts_once():
    profile = profile_of(program("operators.cc"), "every_form", 512, rate=1)
    check_every_form(profile, Plan(rate=1, size=512, rounds=1))


@pytest.mark.emulated
def test_peak_is_what_each_site_held_when_the_heap_was_largest():
    peak = profile_of(program("counts.c"), "peak", rate=1).flat("peak_space")
    assert +peak == {"across_peak": 3 << 20, "at_peak": 4 << 20}


@pytest.mark.emulated
def test_a_block_is_short_lived_below_one_millisecond():
    profile = profile_of(program("clock.c", "-rdynamic"), "lifetimes", rate=1)
    assert +profile.flat("temp_objects") == {"instant": 10, "just_short": 10}
    assert +profile.flat("temp_space") == {"instant": 1000, "just_short": 2000}


@pytest.mark.emulated
def test_births_are_cut_to_two_digits_and_at_most_ten_minutes():
    hour = 3_600_000
    births = [0, 7, 99, 101, 109, 1234, 56_789, 999_999, 5_555_555, 30 * hour + 599_999,
              30 * hour + 600_000]
    profile = profile_of(program("clock.c", "-rdynamic"), "births", *births, rate=1)
    born = {}
    for row in profile.rows_of("dated"):
        if "born" in row.labels:
            born[row.labels["born"]] = born.get(row.labels["born"], 0) + row.values["born_space"]
            assert sum(row.values.values()) == row.values["born_space"]
        else:
            assert row.values["born_space"] == 0
    assert born == {0: 1000, 7: 1000, 99: 1000, 100: 2000, 1200: 1000, 56_000: 1000, 990_000: 1000,
                    5_500_000: 1000, 30 * hour: 1000, 30 * hour + 600_000: 1000}
    assert profile.total("born_space") == profile.total("inuse_space")


@pytest.mark.emulated
def test_rows_are_split_by_the_next_power_of_two():
    profile = profile_of(program("counts.c"), "known", rate=1)
    classes = {row.labels["bytes"]: row.values["alloc_objects"]
               for row in profile.rows_of("half_kept") if "born" not in row.labels}
    assert classes == {1: 1, 2: 1, 4: 2, 8: 4, 16: 8, 32: 16, 64: 32, 128: 64, 256: 128, 512: 256,
                       1024: 488}


def test_a_child_that_is_forked_at_any_instruction_of_a_sample_finishes_it():
    """The clock is fake, since a reading of the real one starts again at each of its ticks."""
    result = run(program("stopped_writer.c", "-rdynamic"), "fork_at_each_step", rate=1)
    assert int(result.stdout) > 500


def test_a_writer_stopped_at_any_instruction_holds_up_no_writer_and_no_dump():
    result = run(program("stopped_writer.c"), "step_through", rate=1)
    assert int(result.stdout) > 1000
