"""Locks between this machine's processes, such as steps. The kernel frees those of one that dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[int]:
    """Be the only one who works on `path`, or one of those that share it. A child with the descriptor holds it too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield lock.fileno()


@contextmanager
def one_of(count: int, path: Path) -> Iterator[None]:
    """Be one of at most `count` who work on `path`."""
    while True:
        for number in range(count):
            with ExitStack() as held:
                try:
                    held.enter_context(locked(path.with_name(f"{path.name}-{number}"), wait=False))
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(0.25)
