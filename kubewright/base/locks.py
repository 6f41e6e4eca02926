"""Limits how many steps do something at once. Each step is a process of its own, and all run on this machine."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def one_of(count: int, path: Path) -> Iterator[None]:
    """Waits for a lock on one of `count` files that start with `path`. The kernel frees that of a step that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        for number in range(count):
            with path.with_name(f"{path.name}-{number}").open("w") as slot:
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(0.25)
