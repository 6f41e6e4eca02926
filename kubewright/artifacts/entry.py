"""One artifact in the cache: a manifest and a zstd file for each of its files."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.base.files import file_digest

MANIFEST = "manifest.json"


class Damaged(Exception):
    """A blob does not hold the bytes that its manifest names."""


@dataclass(frozen=True)
class Blob:
    path: str
    """Relative to the artifact's directory."""
    mode: int
    size: int
    sha256: str
    """Like `size`, of the plain bytes."""
    compressed: Path

    def record(self) -> dict[str, Any]:
        return {"path": self.path, "mode": self.mode, "size": self.size, "sha256": self.sha256}


def read(entry: Path) -> list[Blob] | None:
    """The entry's files, or None unless it is whole."""
    try:
        records = json.loads((entry / MANIFEST).read_bytes())
        blobs = [Blob(**record, compressed=entry / f"{record['sha256']}.zst") for record in records]
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return None
    return blobs if blobs and all(blob.compressed.exists() for blob in blobs) else None


def write_manifest(entry: Path, blobs: list[Blob]) -> None:
    (entry / MANIFEST).write_text(json.dumps([blob.record() for blob in blobs]))


def pack(files: Path, entry: Path) -> None:
    """Fill `entry` from a directory of plain files."""
    import zstandard

    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
    blobs = []
    for file in sorted(path for path in files.rglob("*") if path.is_file()):
        digest, path = file_digest(file), file.relative_to(files).as_posix()
        mode = 0o644 if path.endswith((".tar", ".tgz")) else 0o755
        blob = Blob(path, mode, file.stat().st_size, digest, entry / f"{digest}.zst")
        with file.open("rb") as source, blob.compressed.open("wb") as target:
            compressor.copy_stream(source, target, size=blob.size)
        blobs.append(blob)
    write_manifest(entry, blobs)
    shutil.rmtree(files)


def plain_chunks(blob: Blob) -> Iterator[bytes]:
    """The plain bytes. They can be trusted only once the last has come without `Damaged`."""
    import zstandard

    digest, size = hashlib.sha256(), 0
    try:
        with blob.compressed.open("rb") as file, zstandard.ZstdDecompressor().stream_reader(file) as reader:
            while size <= blob.size and (chunk := reader.read(1 << 20)):
                digest.update(chunk)
                size += len(chunk)
                yield chunk
    except zstandard.ZstdError as error:
        raise Damaged(f"{blob.path} does not decompress") from error
    if (size, digest.hexdigest()) != (blob.size, blob.sha256):
        raise Damaged(f"{blob.path} does not match its checksum")


def verify(blob: Blob) -> None:
    for _ in plain_chunks(blob):
        pass
