"""A misspelt name fails a test, and does not pass for a function that allocated nothing."""

import pytest
from support.build import program
from support.pprof import top
from support.process import profile_of


@pytest.fixture
def profile():
    return profile_of(program("counts.c"), "known", rate=1)


def test_a_name_that_no_row_has_is_an_error(profile):
    for look_up in [profile.counts, profile.rows_of, profile.stacks,
                    lambda name: profile.flat("inuse_space")[name],
                    lambda name: profile.cum("inuse_space")[name],
                    lambda name: top("heap.pb.gz")[name]]:
        assert look_up("kept")
        with pytest.raises(KeyError, match="no row has 'kepd'"):
            look_up("kepd")


def test_only_a_function_of_the_program_can_be_lacking(profile):
    assert profile.lacks("traded") and not profile.lacks("kept") and not profile.lacks("main")
    with pytest.raises(AssertionError, match="defines no function"):
        profile.lacks("tradet")
