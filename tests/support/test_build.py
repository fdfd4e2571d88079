"""The workers share the programs that they compile."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import build


def test_a_program_that_several_ask_for_at_once_is_never_replaced(monkeypatch):
    monkeypatch.setattr(build, "SHARED_BUILD", Path.cwd())
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda _: build.shared_library("plugin.c", "-DNAME=a").open("rb"),
                              range(4)))
    assert [os.fstat(file.fileno()).st_nlink for file in files] == [1] * 4
