"""The heapprof command, and profiles made up for it."""

import gzip
import json
from pathlib import Path

from support.build import BUILD
from support.process import run_plain
from support.profile import fields

COMMAND = BUILD / "heapprof"


def heapprof(*arguments, **options):
    return run_plain(COMMAND, *arguments, **options)


def answer(verb, *arguments, **options):
    return json.loads(heapprof(verb, "--json", *arguments, **options).stdout)


def by_function(verb, field, *arguments, **options):
    return {site["function"]: site[field] for site in answer(verb, *arguments, **options)["sites"]}


def refusal(*arguments, **options):
    """The one line of a command that ends in an error."""
    result = heapprof(*arguments, status=2, **options)
    (line,) = result.stderr.splitlines()
    assert result.stdout == "" and line.startswith("heapprof: ")
    return line


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def remove_history(*paths):
    """Makes profiles as format 1 had them, by leaving out the moments of the history."""
    for path in map(Path, paths):
        kept = fields(gzip.decompress(path.read_bytes()))
        path.write_bytes(gzip.compress(b"".join(
            field(number, value) for number, values in kept.items() for value in values
            if number != 1001), 1))


def made_up_profile(path, stacks, first_id=1, sample_type=b"inuse_space", comment=b"#none=",
                    drop_frames=b"", keep_frames=b""):
    """stacks is {(innermost, ..., outermost): bytes}, with names as bytes. A tuple of names in
    place of one is a location with inlined calls."""
    places = {place: place if isinstance(place, tuple) else (place,)
              for stack in stacks for place in stack}
    names = list(dict.fromkeys(name for lines in places.values() for name in lines))
    place_ids, ids = ({key: first_id * number for number, key in enumerate(keys, 1)}
                      for keys in (places, names))
    message = field(1, field(1, 1) + field(2, 2)) + field(13, 3) + field(7, 4) + field(8, 5)
    for stack, value in stacks.items():
        message += field(2, b"".join(field(1, place_ids[each]) for each in stack) + field(2, value))
    for place, lines in places.items():
        message += field(4, field(1, place_ids[place]) + b"".join(
            field(4, field(1, ids[name]) + field(2, 7)) for name in lines))
    for index, name in enumerate(names, 6):
        message += field(5, field(1, ids[name]) + field(2, index) + field(4, index))
    message += b"".join(field(6, text) for text in [
        b"", sample_type, b"bytes", comment, drop_frames, keep_frames, *names])
    Path(path).write_bytes(gzip.compress(message))
    return path


HOSTILE_NAMES = [b'</script><script>document.title="taken"</script>', b'"><img src=x onerror=x()>',
                 b"]]>&amp;{{boxes}}", b"\x1b[2Jescape", b"caf\xe9\xef\xbf\xbf", b"a;b\nc 1",
                 "宽字符".encode() * 30]


def hostile_profile():
    return made_up_profile("hostile.pb.gz", {(name, b"main"): 1000 for name in HOSTILE_NAMES},
                           comment=HOSTILE_NAMES[0])
