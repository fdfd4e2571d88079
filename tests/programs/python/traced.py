"""Does real work under tracemalloc, and prints the stack of each block that is still live."""

import json
import os
import tracemalloc


def work():
    import argparse
    import decimal
    import re
    import textwrap
    return (argparse.ArgumentParser().format_help(), decimal.Decimal(2).sqrt(),
            re.compile("(a|b)+[c-f]{2,}"), textwrap.wrap("some words " * 100))


tracemalloc.start(500)
kept = work()
stacks = {tuple((frame.filename, frame.lineno or 0) for frame in reversed(trace.traceback))
          for trace in tracemalloc.take_snapshot().traces}
tracemalloc.stop()
print(json.dumps(list(stacks)), flush=True)
os._exit(0)
