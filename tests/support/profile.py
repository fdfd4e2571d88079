"""A pprof reader that shares no code with the product, and is stricter than pprof."""

import gzip
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

Frame = namedtuple("Frame", "function address module")
Mapping = namedtuple("Mapping", "start limit offset path build_id has_functions")
Row = namedtuple("Row", "frames values labels")
LOSSES = ["lost_samples", "lost_stacks", "lost_blocks", "lost_frees", "lost_dumps"]


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def fields(data):
    result, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        result[tag >> 3].append(value)
    assert at == len(data)
    return result


def one(message, number):
    return message[number][-1] if message[number] else 0


def numbers(message, number):
    result = []
    for item in message[number]:
        at = 0
        while isinstance(item, bytes) and at < len(item):
            value, at = varint(item, at)
            result.append(value)
        if isinstance(item, int):
            result.append(item)
    return [value - (value >> 63 << 64) for value in result]


def table(profile, number):
    """Parca wants ids to be 1 to N, in order."""
    entries = [fields(entry) for entry in profile[number]]
    assert [one(entry, 1) for entry in entries] == list(range(1, len(entries) + 1))
    return dict(enumerate(entries, 1))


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
        self.warnings = [line for line in comments if not line.startswith("#")]
        self.mappings = [Mapping(one(m, 2), one(m, 3), one(m, 4), text[one(m, 5)], text[one(m, 6)],
                                 one(m, 7)) for m in table(raw, 3).values()]
        self.functions = table(raw, 5)
        locations = {key: self.frames_at(location) for key, location in table(raw, 4).items()}
        self.rows = [self.row(sample, locations) for sample in map(fields, raw[2])]

    def frames_at(self, location):
        address, module = one(location, 3), ""
        if one(location, 2):
            mapping = self.mappings[one(location, 2) - 1]
            assert mapping.start <= address < mapping.limit
            module = Path(mapping.path).name
        return [Frame(self.strings[one(self.functions[one(line, 1)], 2)], address, module)
                for line in map(fields, location[4])]

    def row(self, sample, locations):
        values = numbers(sample, 2)
        assert len(values) == len(self.units)
        return Row([frame for key in numbers(sample, 1) for frame in locations[key]],
                   dict(zip(self.units, values)),
                   {self.strings[one(label, 1)]: one(label, 3) for label in map(fields, sample[3])})

    def flat(self, sample_type):
        """By innermost function; 0 for any other."""
        result = Counter()
        for row in self.rows:
            result[row.frames[0].function] += row.values[sample_type]
        return result

    def cum(self, sample_type):
        result = Counter()
        for row in self.rows:
            for function in {frame.function for frame in row.frames}:
                result[function] += row.values[sample_type]
        return result

    def total(self, sample_type):
        return sum(row.values[sample_type] for row in self.rows)

    def counts(self, function):
        """Objects and bytes allocated, then objects and bytes live."""
        return tuple(self.flat(kind)[function]
                     for kind in ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"])

    def rows_of(self, function):
        return [row for row in self.rows if row.frames[0].function == function]

    def stacks(self, function):
        return {tuple(frame.function for frame in row.frames) for row in self.rows_of(function)}

    def stack(self, function):
        """The one stack that ends in this function."""
        (only,) = self.stacks(function)
        return only

    @property
    def losses(self):
        return {name: int(self.facts[name]) for name in LOSSES if self.facts[name] != "0"}
