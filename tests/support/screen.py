"""A command on a pseudo-terminal of its own, with an emulator that says what is on the screen."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import termios
import time

import pyte

from support.process import started

UP, DOWN, END, ENTER, ESCAPE = "\x1bOA", "\x1bOB", "\x1b[4~", "\r", "\x1b"
# A terminal of this kind has no command to repeat a character, which the emulator lacks.
KIND = "screen"
TAKE_SCREEN, GIVE_BACK_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


class Screen(pyte.Screen):
    """The emulator lacks the two commands that scroll by several lines."""

    def scroll(self, count, edge, step):
        row = self.cursor.y
        self.cursor.y = (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count=1, **_):
        self.scroll(count, 1, self.index)

    def scroll_down(self, count=1, **_):
        self.scroll(count, 0, self.reverse_index)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, rows, columns):
        self.near, self.far = pty.openpty()
        self.screen = Screen(columns, rows)
        self.stream = Stream(self.screen)
        self.output = b""
        self.resize(rows, columns)
        self.first_modes = self.modes()

    def modes(self):
        return termios.tcgetattr(self.far)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.near, keys.encode())

    def read(self):
        while select.select([self.near], [], [], 0.02)[0]:
            chunk = os.read(self.near, 65536)
            self.output += chunk
            self.stream.feed(chunk)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, condition, time_limit=60):
        """The condition is a text, or a function of all that is on the screen."""
        deadline = time.monotonic() + time_limit
        while True:
            text = self.read()
            if condition(text) if callable(condition) else condition in text:
                return text
            assert time.monotonic() < deadline, text

    def has_left_screen(self):
        return self.output.rfind(GIVE_BACK_SCREEN) > self.output.rfind(TAKE_SCREEN) >= 0

    def is_restored(self):
        return (self.modes() == self.first_modes and not self.screen.cursor.hidden
                and self.has_left_screen())


def take_terminal():
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)


@contextlib.contextmanager
def on_screen(*command, rows=30, columns=100, env=None):
    terminal = Terminal(rows, columns)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.far)
    try:
        with started(*command, preload=(), env={"TERM": KIND, **(env or {})}, popen={
                **streams, "preexec_fn": take_terminal}) as process:
            terminal.process = process
            yield terminal
    finally:
        os.close(terminal.near)
        os.close(terminal.far)
