"""The versions of CPython that are tested, and the Python frames of a profile."""

import functools
import json
from pathlib import Path

import pytest
from support.build import BUILD, PROGRAMS, shared_library
from support.process import run_plain

DEBIAN = Path("/usr/bin/python3")
SCRIPTS = PROGRAMS / "python"
OTHERS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]


def other(name):
    """One that scripts/fetch-pythons has installed."""
    return BUILD / "pythons" / name / "bin" / "python3"


def pythons(names):
    return pytest.mark.parametrize("python", [pytest.param(DEBIAN, id="debian"), *(
        pytest.param(other(name), id=name, marks=pytest.mark.full) for name in names)])


each_python = pythons(OTHERS)
each_python_with_lock = pythons(name for name in OTHERS if not name.endswith("t"))


@functools.cache
def configuration(python):
    return json.loads(run_plain(python, "-c", "import json, sys, sysconfig; print(json.dumps({"
                                "**sysconfig.get_config_vars(), 'base': sys.base_prefix}))").stdout)


def shared_python(python):
    variables = configuration(python)
    return Path(variables["LIBDIR"], f"libpython{variables['LDVERSION']}.so.1.0")


def extension_path(python):
    """The setting with which that Python can import tests/programs/extension.c."""
    extension = shared_library("extension.c", "-isystem", configuration(python)["INCLUDEPY"])
    return {"PYTHONPATH": str(extension.parent)}


def python_frames(row):
    return [frame for frame in row.frames if frame.file and not frame.module]


def line_of(script, text):
    (number,) = (number for number, line in enumerate(Path(script).read_text().splitlines(), 1)
                 if text in line)
    return number


def rows_at(profile, script, text):
    """The rows whose innermost Python frame is the line with this text."""
    place = (str(script), line_of(script, text))
    return [row for row in profile.rows
            if [(frame.file, frame.line) for frame in python_frames(row)[:1]] == [place]]


def total_at(profile, sample_type, script, text):
    return sum(row.values.get(sample_type, 0) for row in rows_at(profile, script, text))
