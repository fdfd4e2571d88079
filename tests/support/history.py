"""The history in a profile, read as docs/profile.md describes it."""

import gzip
from pathlib import Path

from support.command import answer, field
from support.profile import fields, numbers

EXTENSION = 1001
STILL_LIVE, SINCE_FREED, HISTORY_LOST = range(3)


def signed_numbers(message):
    return [number >> 1 ^ -(number & 1) for number in numbers(message, EXTENSION)]


def curves(profile):
    """Yields each row that is not one of births, with its live bytes by the millisecond, or with
    None if its history is lost."""
    moments = signed_numbers(profile.raw)
    assert moments
    for row, sample in zip(profile.rows, profile.raw[2]):
        if "born" in row.labels:
            continue
        flat = signed_numbers(fields(sample))
        notes = [(head % 16, head // 16, value) for head, value in zip(flat[::2], flat[1::2])]
        yield row, None if any(kind == HISTORY_LOST for kind, _, _ in notes) else {
            time: sum(value for kind, since, value in notes
                      if kind in (STILL_LIVE, SINCE_FREED) and since <= index)
            for index, time in enumerate(moments) if time >= 0}


def histories(path):
    """The pairs of `heapprof leaks --json` for each function."""
    sites = answer("leaks", "--no-symbolize", path)["sites"]
    result = {site["function"]: site["history"] for site in sites}
    assert len(result) == len(sites)
    return result


def encode(message):
    return b"".join(field(number, value) for number, values in message.items() for value in values)


def rewrite(source, target, moments=None, notes=None):
    """Copies a profile with other values in its two extension fields, or without them."""
    profile = fields(gzip.decompress(Path(source).read_bytes()))
    profile[2] = [encode({**fields(sample), EXTENSION: notes(fields(sample)) if notes else []})
                  for sample in profile[2]]
    Path(target).write_bytes(gzip.compress(encode({**profile, EXTENSION: moments or []})))
    return target
