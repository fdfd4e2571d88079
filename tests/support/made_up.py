"""Dumps like the library's, written as docs/profile.md describes them."""

import gzip
from collections import namedtuple
from pathlib import Path

from support.command import field
from support.history import EXTENSION, SINCE_FREED, STILL_LIVE

MIB = 1 << 20
PIECES = 7
TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_space",
         "temp_objects", "temp_space", "born_space"]
# `counts` gives the blocks, mappings or threads that are live at a share of the run.
Site = namedtuple("Site", "stack kind size counts")


def site(stack, kind, size, counts):
    return Site(stack.split(), kind, size, counts if callable(counts) else lambda share: counts)


def rising(count):
    return lambda share: int(count * share)


def signed(number):
    return field(EXTENSION, number << 1 ^ number >> 63)


def notes_of(each, counts):
    """What goes is always the newest."""
    notes, before = [], (0, 0)
    for index, count in enumerate(counts[:-1]):
        kept = min(counts[index:])
        now = kept, count - kept
        for kind, old, new in zip((STILL_LIVE, SINCE_FREED), before, now):
            notes += [16 * index + kind, (new - old) * each.size] if new != old else []
        before = now
    return notes + ([PIECES, counts[-1]] if each.kind != "heap" and counts[-1] else [])


def made_up_dump(path, *sites, uptime_ms=100_000, rate=1, **facts):
    strings = {"": 0}

    def text(string):
        return strings.setdefault(string, len(strings))

    has_mapped = any(each.kind in ("mapping", "thread") for each in sites)
    types = TYPES + ["mapped_space"] * has_mapped
    message = b"".join(field(1, field(1, text(name)) + field(2, text(
        "count" if name.endswith("objects") else "bytes"))) for name in types)
    message += field(11, field(1, text("space")) + field(2, text("bytes"))) + field(12, rate)
    message += field(14, text("inuse_space")) + field(9, uptime_ms * 10**6)
    message += b"".join(signed(uptime_ms * step // 100) for step in range(100))
    names = list(dict.fromkeys(name for each in sites for name in each.stack))
    for number, name in enumerate(names, 1):
        message += field(4, field(1, number) + field(4, field(1, number) + field(2, 7)))
        message += field(5, field(1, number) + field(2, text(name)) + field(4, text("app.c")))
    for each in sites:
        counts = [each.counts(step / 100) for step in range(101)]
        values = {"heap": {"alloc_objects": max(counts), "alloc_space": max(counts) * each.size,
                           "inuse_objects": counts[-1], "inuse_space": counts[-1] * each.size},
                  "reservation": {}}.get(each.kind, {"mapped_space": counts[-1] * each.size})
        row = b"".join(field(1, names.index(name) + 1) for name in each.stack)
        row += b"".join(field(2, values.get(name, 0)) for name in types)
        row += field(3, field(1, text("bytes")) + field(3, each.size))
        if each.kind != "heap":
            row += field(3, field(1, text("kind")) + field(2, text(each.kind)))
        message += field(2, row + b"".join(map(signed, notes_of(each, counts))))
    facts = {"pid": 77, "command": "app", "started_ns": 1, "uptime_ms": uptime_ms,
             "reason": "signal", "last_sample_ms": uptime_ms, "lost_mappings": 0, **facts}
    message += b"".join(field(13, text(f"#{key}={value}"))
                        for key, value in facts.items() if value is not None)
    message += b"".join(field(6, string.encode()) for string in strings)
    Path(path).write_bytes(gzip.compress(message, 1))
    return path
