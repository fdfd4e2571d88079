"""Allocates in many kinds of frame, and prints each size with the stack that traceback gives."""

import asyncio
import contextlib
import functools
import json
import sys
import threading
import traceback

import extension

expected = {}


def note():
    size = 1_000_003 + 16 * len(expected)
    expected[size] = [(each.name, each.filename, each.lineno)
                      for each in reversed(traceback.extract_stack(sys._getframe(1)))]
    return size


def probe():
    extension.forget(note())


def generator():
    yield probe()
    yield from (probe() for _ in range(2))


async def coroutine(depth):
    await asyncio.sleep(0)
    probe()
    if depth:
        await asyncio.gather(coroutine(depth - 1), coroutine(0))
        await coroutine(0)


@contextlib.contextmanager
def managed():
    try:
        yield
    except KeyError:
        probe()
    finally:
        probe()


class Shapes:
    probe()

    def __init__(self):
        probe()

    @property
    def value(self):
        return max(
            0,

            probe() or 1,
        )

    def __del__(self):
        probe()


def recurse(depth):
    return recurse(depth - 1) if depth else probe()


def größe_例():
    extension.forget_unlocked(note())


def inner():
    probe()


def outer():
    extension.call_back(inner)


def in_thread():
    # A free-threaded build gives this thread its own copy of the instructions.
    for _ in range(3):
        recurse(2)


list(generator())
asyncio.run(coroutine(2))
with managed():
    raise KeyError
for _ in range(20):
    # The interpreter specialises calls that it has seen often.
    Shapes().value
[probe() for _ in range(2)]
sorted([1], key=functools.partial(lambda _: probe()))
recurse(60)
größe_例()
extension.call_back(outer)
for name in ["<made up>", "/tmp/é/例/🐍.py", type("Subclass", (str,), {})("subclass.py")]:
    # Large steps, forwards and back, take more than one entry of a table of lines.
    exec(compile("for _ in range(2):\n" + "\n" * 700 + "  x = [" + "len(''), " * 200 + "]; probe()"
                 + "\n" * 300 + "probe()", name, "exec"))
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
print(json.dumps(expected))
