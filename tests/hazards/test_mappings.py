"""The wrappers of mmap, munmap and sbrk change nothing that a program can see."""

import pytest
from support.build import LIBRARY, program, shared_library, system_library
from support.process import run


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"])
def test_results_and_errno_are_as_without_us_also_before_start_up(allocator, rate):
    command = program("mapping_calls.c", shared_library("mapping_calls.c", "-DLIBRARY"))
    behind = [system_library(allocator)] if allocator else []
    plain = run(command, preload=behind).stdout
    assert plain.endswith("passed on: 1\n")
    assert run(command, preload=[LIBRARY, *behind], rate=rate).stdout == plain
