"""Runs the cmocka programs that make has built with sanitizers."""

import re
from pathlib import Path

import pytest
from support.build import TARGET_BUILD
from support.machine import EMULATED
from support.process import run_plain, without_randomisation

UNITS = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.emulated
@pytest.mark.parametrize("sanitizer", ["undefined"] if EMULATED else ["address", "thread"])
@pytest.mark.parametrize("unit", UNITS)
def test_unit(unit, sanitizer):
    result = run_plain(*([] if EMULATED else without_randomisation()),
                       TARGET_BUILD / sanitizer / unit, env={"TSAN_OPTIONS": "halt_on_error=1"})
    assert re.search(r"PASSED +\] [1-9]\d* test", result.stderr)
