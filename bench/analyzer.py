"""Times `heapprof top` beside `go tool pprof -top` on large profiles."""

import gzip
import random
from pathlib import Path
from statistics import median

from measure import BUILD, Workload, alternate, print_table, run, scratch, summary
from setups import GLIBC

FUNCTIONS, LOCATIONS = 10_000, 50_000
TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_space",
         "temp_objects", "temp_space", "born_space"]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def number_field(tag: int, number: int) -> bytes:
    return varint(tag << 3) + varint(number)


def bytes_field(tag: int, content: bytes) -> bytes:
    return varint(tag << 3 | 2) + varint(len(content)) + content


def write_profile(path: Path, stacks: int) -> None:
    """The stacks resemble the library's own: 15 to 45 frames that branch from a common root."""
    chance = random.Random(1)
    strings = ["", "count", "bytes", "space", *TYPES,
               *(f"_ZN7service6module{len(f'step{i}')}step{i}Ev" for i in range(FUNCTIONS))]
    ids = [varint(location + 1) for location in range(LOCATIONS)]
    label = bytes_field(3, number_field(1, 2) + number_field(3, 4096) + number_field(4, 2))
    with gzip.open(path, "wb", compresslevel=1) as file:
        for index, name in enumerate(TYPES):
            file.write(bytes_field(1, number_field(1, 4 + index)
                                   + number_field(2, 1 if "objects" in name else 2)))
        for _ in range(stacks):
            frames, location = [], 0
            for turn in chance.randbytes(chance.randint(15, 45)):
                location = (location * 31 + turn % 3 + 1) % LOCATIONS
                frames.append(ids[location])
            objects = 175 * chance.randint(1, 20)
            values = (varint(objects) + varint(3000 * objects)) * 2 + bytes(4)
            file.write(bytes_field(2, bytes_field(1, b"".join(reversed(frames)))
                                   + bytes_field(2, values) + label))
        for location in range(1, LOCATIONS + 1):
            file.write(bytes_field(4, number_field(1, location) + number_field(3, 16 * location)
                                   + bytes_field(4, number_field(1, location % FUNCTIONS + 1))))
        for function in range(FUNCTIONS):
            file.write(bytes_field(5, number_field(1, function + 1) + number_field(2, 12 + function)
                                   + number_field(3, 12 + function)))
        file.write(b"".join(bytes_field(6, text.encode()) for text in strings))
        file.write(bytes_field(11, number_field(1, 3) + number_field(2, 2))
                   + number_field(12, 524288) + number_field(14, 7))


def main() -> None:
    heapprof = str(BUILD / "heapprof")
    with scratch() as directory:
        small, large = directory / "small.pb.gz", directory / "large.pb.gz"
        write_profile(small, 100_000)
        write_profile(large, 1_000_000)
        results = alternate(
            [Workload("go tool pprof -top, 100,000 stacks",
                      ("go", "tool", "pprof", "-top", str(small))),
             Workload("heapprof top, 100,000 stacks", (heapprof, "top", str(small))),
             Workload("heapprof top, 1,000,000 stacks", (heapprof, "top", str(large)))],
            lambda workload: run(workload, GLIBC))
    print_table("Reading a profile", [
        ["", "Seconds", "Peak MiB"],
        *([workload.name, summary(usage.wall for usage in usages),
           f"{median(usage.peak_mebibytes for usage in usages):.0f}"]
          for workload, usages in results.items())])


if __name__ == "__main__":
    main()
