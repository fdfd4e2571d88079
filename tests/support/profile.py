"""A pprof reader that shares no code with the product, and is stricter than pprof."""

import functools
import gzip
import re
import subprocess
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support.by_name import ByName, unknown_name

Frame = namedtuple("Frame", "function address module file line", defaults=["", 0])
Mapping = namedtuple("Mapping", "start limit offset path build_id has_functions")
Row = namedtuple("Row", "frames values labels thread")
LOSSES = ["lost_samples", "lost_stacks", "lost_blocks", "lost_frees", "lost_dumps",
          "lost_histories"]
COUNTS = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
# The profiler makes up these frames.
MARKERS = ["[incomplete]", "[truncated]", "[overflow]", "[generated code]", "[signal]", "[cgo]"]


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def fields(data):
    """Most tags and values are one byte long, and reading those in place saves much time."""
    result, at, end = defaultdict(list), 0, len(data)
    while at < end:
        tag, value = data[at], data[at + 1]
        if (tag | value) < 0x80:
            at += 2
        else:
            tag, at = varint(data, at)
            value, at = varint(data, at)
        if tag & 7:
            assert tag & 7 == 2
            value, at = data[at:at + value], at + value
        result[tag >> 3].append(value)
    assert at == end
    return result


def one(message, number):
    return message[number][-1] if message[number] else 0


def unpack(data):
    result, value, shift = [], 0, 0
    for byte in data:
        if byte < 0x80:
            result.append(value | byte << shift)
            value = shift = 0
        else:
            value |= (byte & 0x7F) << shift
            shift += 7
    assert shift == 0
    return result


def numbers(message, number):
    result = []
    for item in message[number]:
        result += unpack(item) if isinstance(item, bytes) else [item]
    if result and max(result) >> 63:
        return [value - (value >> 63 << 64) for value in result]
    return result


def functions_in(path):
    listing = subprocess.run(["nm", "--defined-only", path], capture_output=True, text=True).stdout
    return re.findall(r"(?m)^\w+ [tTW] (.*)", listing)


def table(profile, number):
    return by_id([(one(entry, 1), entry) for entry in map(fields, profile[number])])


def by_id(pairs):
    """Parca wants ids to be 1 to N, in order."""
    assert [key for key, _ in pairs] == list(range(1, len(pairs) + 1))
    return dict(pairs)


# The dumps of one process have most of their entries in common, so these two remember them.

@functools.lru_cache(1 << 14)
def read_location(data):
    """Returns its id, and then its mapping's id, its address, and each function's id and line."""
    location = fields(data)
    lines = [(one(line, 1), one(line, 2)) for line in map(fields, location[4])]
    return one(location, 1), (one(location, 2), one(location, 3), lines)


@functools.lru_cache(1 << 14)
def read_sample(data):
    """Returns the ids of its locations, its values, and the key, text and number of each label."""
    sample = fields(data)
    labels = [(one(label, 1), one(label, 2), one(label, 3)) for label in map(fields, sample[3])]
    return numbers(sample, 1), numbers(sample, 2), labels


class Profile:
    def __init__(self, path):
        self.raw = raw = fields(gzip.decompress(Path(path).read_bytes()))
        self.strings = text = [string.decode("utf-8") for string in raw[6]]
        assert text[0] == ""
        self.units = {text[one(kind, 1)]: text[one(kind, 2)] for kind in map(fields, raw[1])}
        self.period = one(raw, 12)
        self.default_type = text[one(raw, 14)]
        comments = [text[index] for index in numbers(raw, 13)]
        self.facts = dict(line[1:].split("=", 1) for line in comments if line.startswith("#"))
        self.warnings = [line for line in comments if line.startswith("heapprof: ")]
        self.mappings = [Mapping(one(m, 2), one(m, 3), one(m, 4), text[one(m, 5)], text[one(m, 6)],
                                 one(m, 7)) for m in table(raw, 3).values()]
        self.functions = table(raw, 5)
        self.names = {key: text[one(function, 2)] for key, function in self.functions.items()}
        locations = {key: self.frames_at(*location)
                     for key, location in by_id(list(map(read_location, raw[4]))).items()}
        self.rows = [self.row(*read_sample(sample), locations) for sample in raw[2]]

    def frames_at(self, mapping_id, address, lines):
        module = ""
        if mapping_id:
            mapping = self.mappings[mapping_id - 1]
            assert mapping.start <= address < mapping.limit
            module = mapping.path.rpartition("/")[2]
        return [Frame(self.names[key], address, module, self.strings[one(self.functions[key], 4)],
                      line) for key, line in lines]

    def row(self, location_ids, values, labels, locations):
        assert len(values) == len(self.units)
        named = {self.strings[key]: (text, number) for key, text, number in labels}
        return Row([frame for key in location_ids for frame in locations[key]],
                   dict(zip(self.units, values)),
                   {name: self.strings[text] if name == "state" else number
                    for name, (text, number) in named.items() if name != "thread"},
                   self.strings[named["thread"][0]] if "thread" in named else None)

    def flat(self, sample_type):
        """Adds up the rows by their innermost function."""
        result = Counter()
        for row in self.rows:
            result[row.frames[0].function] += row.values[sample_type]
        return ByName(result)

    def cum(self, sample_type):
        """Adds up the rows under each function of their stacks."""
        result = Counter()
        for row in self.rows:
            for function in {frame.function for frame in row.frames}:
                result[function] += row.values[sample_type]
        return ByName(result)

    def total(self, sample_type):
        return sum(row.values[sample_type] for row in self.rows)

    def counts(self, function):
        """Returns the objects and bytes allocated, and then the objects and bytes live."""
        rows = self.rows_of(function)
        return tuple(sum(row.values[kind] for row in rows) for kind in COUNTS)

    def lacks(self, function):
        """Whether no stack has this function. So that a misspelt name cannot pass, it must be one
        of MARKERS, or be defined by a file that the profile maps."""
        assert function in MARKERS or any(
            function in functions_in(mapping.path) for mapping in self.mappings), (
            f"the program defines no function {function!r}")
        return not any(frame.function == function for row in self.rows for frame in row.frames)

    def rows_of(self, function):
        """The rows whose innermost function this is. It is an error if there are none."""
        rows = [row for row in self.rows if row.frames[0].function == function]
        if not rows:
            raise unknown_name(function, {row.frames[0].function for row in self.rows})
        return rows

    def stacks(self, function):
        return {tuple(frame.function for frame in row.frames) for row in self.rows_of(function)}

    def stack(self, function):
        """The one stack that ends in this function."""
        (only,) = self.stacks(function)
        return only

    @property
    def losses(self):
        return {name: int(self.facts[name]) for name in LOSSES if self.facts[name] != "0"}
