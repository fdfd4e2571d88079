"""Generated code is named from /tmp/perf-PID.map, which anybody may have written."""

import contextlib
import os
from pathlib import Path

import pytest
from support.attaching import go_on, waiting
from support.build import LIBRARY, program
from support.command import heapprof
from support.process import dump_by_signal
from support.profile import Profile

UNNAMED = "[generated code]"


class Host:
    def __init__(self, pid):
        self.pid, self.map = pid, Path(f"/tmp/perf-{pid}.map")
        self.address = self.frame().address

    def frame(self):
        """The library and the command must agree."""
        heapprof("dump", "-o", "outside.pb.gz", self.pid)
        inside, outside = (each.rows_of("leaf")[0].frames[1]
                           for each in [dump_by_signal(self.pid), Profile("outside.pb.gz")])
        assert inside == outside
        return inside

    def named_by(self, text):
        """@ stands for a range that holds the frame, and % for the one that ends just before it."""
        self.map.write_bytes(text.replace(b"@", b"%x 20" % (self.address - 8))
                             .replace(b"%", b"%x 8" % (self.address - 8)))
        frame = self.frame()
        return frame.function, frame.file, frame.line


@pytest.fixture
def host():
    with waiting(program("stacks.c"), "generated_code_with_frame_pointer", preload=[LIBRARY],
                 env={"PAUSE_AROUND": "1"}) as process, contextlib.ExitStack() as stack:
        go_on(process)
        host = Host(process.pid)
        stack.callback(host.map.unlink, missing_ok=True)
        yield host


def test_the_forms_that_runtimes_write(host):
    for text, expected in [
            (b"% before\n@ void a.B.c(int)\n", ("void a.B.c(int)", "", 0)),
            (b"0x%016x 0x0000000000000001 padded\r\n" % host.address, ("padded", "", 0)),
            (b"@ JS:~grow /my app/a.js:12:5\n@ JS:*grow /my app/a.js:12:5\n",
             ("grow", "/my app/a.js", 12)),
            (b"@ LazyCompile:*get size file:///a.mjs:7\n", ("get size", "/a.mjs", 7)),
            (b"@ Script:~ node:buffer:1:1\n", ("(anonymous)", "node:buffer", 1)),
            (b"x" * 200_000 + b" @ not a line\n" + b"1 1 filler\n" * 20_000 + b"@ last\n",
             ("last", "", 0))]:
        assert host.named_by(text) == expected


def test_what_cannot_be_trusted_gives_no_name(host):
    for text in [b"% before\n", b"@ half writ", b"@ first\n@ second\n", b"@ \n@\n\n\0\xff\n",
                 b"0 ffffffffffffffff everything\n", b"1" * 17 + b" 5 overflow\n"]:
        assert host.named_by(text) == (UNNAMED, "", 0)
    assert "/tmp/perf-PID.map" in heapprof("leaks", "heap.pb.gz").stdout

    assert host.named_by(b"@ stale\n")[0] == "stale"
    os.utime(host.map, (1, 1))
    assert host.frame().function == UNNAMED
    host.named_by(b"@ linked\n")
    elsewhere = Path("elsewhere").resolve()
    elsewhere.write_bytes(host.map.read_bytes())
    for make in lambda: host.map.symlink_to(elsewhere), lambda: os.mkfifo(host.map):
        host.map.unlink()
        make()
        assert host.frame().function == UNNAMED


def test_a_name_stays_text(host):
    name, _, _ = host.named_by(b"@ <script>\x1b[2J\xff" + b"y" * 5000 + b"\n")
    assert name.startswith(r"<script>\x1b[2J\xffyyy") and len(name) < 1100
    assert "\x1b" not in heapprof("top", "--cum", "heap.pb.gz").stdout
    assert "<script>\\" not in heapprof("report", "-o", "-", "heap.pb.gz").stdout
