"""The real go tool pprof."""

import re

from support.by_name import ByName
from support.process import run_plain


def pprof(*arguments):
    result = run_plain("go", "tool", "pprof", *arguments, env={"PPROF_TMPDIR": "."})
    return result.stdout


def top(*arguments, column="flat", unit="B"):
    """Returns the unrounded value of each function."""
    report = pprof("-top", f"-unit={unit}", "-nodefraction=0", "-nodecount=100000", *arguments)
    rows = re.findall(r"^ *(-?\d+)[Bns]* +\S+% +\S+% +(-?\d+)[Bns]* +\S+% +(.*?)"
                      r"(?: \((?:partial-)?inline\))?$", report, re.MULTILINE)
    return ByName({name: int(flat if column == "flat" else cum) for flat, cum, name in rows})
