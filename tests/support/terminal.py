"""A command in a pseudo-terminal, and what its user sees."""

import contextlib
import os
import select
import signal
import subprocess
import termios
import time

import pyte

from tests.support.stack import session_of


class Terminal:
    def __init__(self, command, env, cwd=None, rows=24, columns=80, seconds=240):
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.raw, self._stream, self._deadline = b"", pyte.ByteStream(self.screen), time.monotonic() + seconds
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self.modes = termios.tcgetattr(self._ours)
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "LINES")} | {"TERM": "xterm"}
        # As its controlling terminal, which is what turns Ctrl-C into a signal.
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(["setsid", "--ctty", *command], env=env, cwd=cwd, **streams)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in session_of(self.process.pid) if self.process.poll() is None else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._ours)

    @property
    def visible(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    @property
    def text(self):
        """With what has scrolled away."""
        columns = range(self.screen.columns)
        gone = ("".join(line[column].data for column in columns).rstrip() for line in self.screen.history.top)
        return "\n".join([*gone, self.visible])

    @property
    def is_as_it_was(self):
        return not self.screen.cursor.hidden and termios.tcgetattr(self._ours) == self.modes

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def until(self, seen):
        while not seen(self.visible):
            assert self._read(), f"it has ended with:\n{self.text}"
        return self.visible

    def status(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self._ours], [], [], max(0, self._deadline - time.monotonic()))[0], self.text
        try:
            more = os.read(self._ours, 1 << 16)
        except OSError:  # Linux's way to say that the other end is closed.
            return False
        self.raw += more
        self._stream.feed(more)
        return bool(more)
