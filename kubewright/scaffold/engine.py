"""Runs Pulumi's update or destroy to its end, and hands the engine's events to a display."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from kubewright.scaffold.display import Display

#: With `--json`, the engine prints each event on a line, and masks the secrets in it.
FLAGS = ("--non-interactive", "--yes", "--skip-preview", "--json", "--color=never")
POLL_SECONDS = 0.1
#: How long Pulumi has to say that a SIGTERM has reached it too. A second one would end it before it saves the state.
SIGTERM_SECONDS = 3


@contextlib.contextmanager
def handling(number: signal.Signals, handler: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Not SIG_IGN, which a child would inherit."""
    before = signal.signal(number, lambda *_: handler())
    try:
        yield
    finally:
        signal.signal(number, before)


def follow(command: Sequence[str], display: Display) -> int:
    """Returns its status. The terminal sends Ctrl-C to Pulumi itself, which stops its steps and saves the state.

    Pulumi writes to files, since a pipe that is full or closed would stop it halfway.
    """
    began, terminated, passed_on = time.monotonic(), list[float](), False
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        handling(signal.SIGINT),
        handling(signal.SIGTERM, lambda: terminated.append(time.monotonic())),
        subprocess.Popen([*command, *FLAGS], stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as pulumi,
    ):
        events, complaints, ended = _Tail(stdout), _Tail(stderr), False
        try:
            while not ended:
                time.sleep(POLL_SECONDS)
                ended, now = pulumi.poll() is not None, time.monotonic() - began
                for line in events.lines(ended):
                    display.take(_event(line), now)
                said = "\n".join(complaints.lines(ended))
                display.message(said, next((it for it in ("error", "warning") if f"{it}: " in said), ""))
                display.tick(now)
                overdue = terminated and time.monotonic() - terminated[0] > SIGTERM_SECONDS
                if overdue and not (display.cancelling or passed_on):
                    passed_on = True
                    pulumi.terminate()
        finally:
            display.close(time.monotonic() - began, pulumi.returncode == 0)
    return pulumi.returncode


def _event(line: str) -> dict[str, Any]:
    """Any other line stands for itself. One that a killed Pulumi has cut short has inputs, and is left out."""
    try:
        if isinstance(event := json.loads(line), dict):
            return event
    except ValueError:
        pass
    return {} if line.startswith('{"sequence"') else {"stdoutEvent": {"message": line}}


class _Tail:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offset = file.fileno(), 0

    def lines(self, to_the_end: bool) -> list[str]:
        """Those that have come since the last call. `pread` leaves the writer's position alone."""
        new = os.pread(self._file, os.fstat(self._file).st_size - self._offset, self._offset)
        whole = new if to_the_end else new[: new.rfind(b"\n") + 1]
        self._offset += len(whole)
        return [line.decode(errors="replace") for line in whole.splitlines()]
