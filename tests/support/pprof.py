"""The real go tool pprof."""

import re
from collections import Counter

from support.process import run_plain


def pprof(*arguments):
    result = run_plain("go", "tool", "pprof", *arguments, env={"PPROF_TMPDIR": "."})
    return result.stdout


def top(*arguments, column="flat", unit="B"):
    """Values by function, unrounded."""
    report = pprof("-top", f"-unit={unit}", "-nodefraction=0", "-nodecount=100000", *arguments)
    rows = re.findall(r"^ *(-?\d+)[Bns]* +\S+% +\S+% +(-?\d+)[Bns]* +\S+% +(.*?)"
                      r"(?: \((?:partial-)?inline\))?$", report, re.MULTILINE)
    return Counter({name: int(flat if column == "flat" else cum) for flat, cum, name in rows})
