"""Filling the cache safely while other processes do the same."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def notice(message: str) -> None:
    """Progress goes to stderr, as a step's stdout is its result."""
    print(message, file=sys.stderr, flush=True)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name beside `path`. The file or directory created there becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # Another file system.
        shutil.copy2(source, target)
