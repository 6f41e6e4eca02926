"""Reading another system's files, with its symbolic links kept inside it."""

import os
import posixpath
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

Tree = Callable[[str], bytes | str | None]
"""For an absolute path: a file's bytes, a link's target, or None for anything else."""

_MAX_LINKS = 40


def of_directory(root: Path) -> Tree:
    def look(path: str) -> bytes | str | None:
        file = root / path.lstrip("/")
        if file.is_symlink():
            return os.readlink(file)
        return file.read_bytes() if file.is_file() else None

    return look


def of_layers(layers: Iterable[IO[bytes]]) -> Tree:
    """An image's layers, lowest first. They are held in memory."""
    files: dict[str, bytes | str] = {}
    for layer in layers:
        added: dict[str, bytes | str] = {}
        with tarfile.open(fileobj=layer) as archive:
            for member in archive:
                path = posixpath.normpath("/" + member.name.lstrip("/"))
                parent, name = posixpath.split(path)
                if name.startswith(".wh."):
                    gone = parent if name == ".wh..wh..opq" else posixpath.join(parent, name.removeprefix(".wh."))
                    files = {kept: value for kept, value in files.items() if not f"{kept}/".startswith(f"{gone}/")}
                elif member.issym():
                    added[path] = member.linkname
                elif member.islnk():
                    added[path] = "/" + member.linkname
                elif content := archive.extractfile(member):
                    added[path] = content.read()
                else:
                    files.pop(path, None)
        files |= added
    return files.get


def read(tree: Tree, path: str) -> bytes | None:
    here, rest, links = "/", path.split("/"), 0
    while rest and links <= _MAX_LINKS:
        step = posixpath.normpath(posixpath.join(here, rest.pop(0)))
        found = tree(step)
        if isinstance(found, bytes):
            return None if rest else found
        if found is None:
            here = step
        else:
            here, rest, links = "/" if found.startswith("/") else here, found.split("/") + rest, links + 1
    return None
