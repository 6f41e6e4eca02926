"""Waits that end, and failures that quote the log."""

import time
from collections.abc import Callable
from pathlib import Path

from kubewright.base.errors import Failure


def failure(what: str, log: Path) -> Failure:
    ending = "\n".join(f"  {line[:300]}" for line in log.read_text(errors="replace").splitlines()[-15:])
    return Failure(f"{what}; the end of {log.name}:\n{ending}")


def wait_for(name: str, done: Callable[[], bool], seconds: float, log: Path) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise failure(f"{name} was not ready within {seconds:.0f} s", log)
        time.sleep(0.25)
