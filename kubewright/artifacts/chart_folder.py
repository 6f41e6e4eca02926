"""A chart's folder as an archive. The same files give the same bytes, on any machine."""

import io
import tarfile
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from kubewright.base.errors import Failure
from kubewright.spec.limits import MAX_CHART_BYTES

#: Helm's own rule, and what differs between checkouts of one commit.
_ALWAYS_IGNORED = ("templates/.?*", ".git", ".DS_Store")


def pack(folder: Path, additions: Mapping[str, bytes] | None = None) -> bytes:
    """A plain tar file, without what `.helmignore` names."""
    archive = io.BytesIO()
    try:
        ignore = folder / ".helmignore"
        lines = ignore.read_text(encoding="utf-8-sig").splitlines() if ignore.exists() else []
        rules = [*_ALWAYS_IGNORED, *(rule for line in lines if (rule := line.strip()) and not rule.startswith("#"))]
        paths = list(_files(folder, PurePosixPath(), rules))
        if sum((folder / path).stat().st_size for path in paths) > MAX_CHART_BYTES:
            raise Failure(
                f"{folder} holds over {MAX_CHART_BYTES >> 20} MiB. List what is not the chart in .helmignore."
            )
        files = {str(path): (folder / path).read_bytes() for path in paths} | dict(additions or {})
    except OSError as error:
        raise Failure(f"Cannot read {error.filename}: {error.strerror}. Fix it, or list it in .helmignore.") from None
    except UnicodeDecodeError:
        raise Failure(f"{folder}/.helmignore is not UTF-8 text. Save it as that.") from None
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def _files(root: Path, below: PurePosixPath, rules: list[str]) -> Iterator[PurePosixPath]:
    for child in (root / below).iterdir():
        path, is_folder = below / child.name, child.is_dir()
        if any(_ignores(rule, path, is_folder) for rule in rules):
            continue
        if is_folder:
            yield from _files(root, path, rules)
        elif child.is_file() or not child.exists():  # A broken link is an error, as it is to Helm.
            yield path


def _ignores(rule: str, path: PurePosixPath, is_folder: bool) -> bool:
    """As in Helm, where `!` ignores all that the rest does not match."""
    pattern = rule.removeprefix("!")
    parts = pattern.strip("/").replace("[^", "[!").split("/")
    names = path.parts if "/" in pattern.removesuffix("/") else (path.name,)
    matches = len(names) == len(parts) and all(map(fnmatchcase, names, parts))
    return (matches and (is_folder or not pattern.endswith("/"))) != rule.startswith("!")
