"""The bundle file: a ZIP archive of cache entries. `docs/artifacts.md` describes the format."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import msgspec

from kubewright.artifacts import entry
from kubewright.artifacts.entry import Blob
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.catalog.versions import OWN, Artifact

FORMAT = 1
INDEX = "bundle.json"
_MAX_INDEX = 16 << 20
_NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]*"
_ZIP_ERRORS = (zipfile.BadZipFile, KeyError, EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError)


class File(msgspec.Struct):
    path: Annotated[str, msgspec.Meta(pattern=rf"^{_NAME}(/{_NAME})*\Z")]
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o777)]
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Member(msgspec.Struct, kw_only=True):
    name: str
    version: str
    arch: str
    reference: str | None = None
    files: list[File]


class Index(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    artifacts: list[Member]

    def as_json(self, indent: int) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=indent)


Contents = Sequence[tuple[Artifact, str, list[Blob]]]
"""Artifacts, each with its architecture and files."""


def index_of(contents: Contents, sources: Sources) -> Index:
    return Index(
        artifacts=[
            Member(
                name=artifact.name,
                version=artifact.version,
                arch=arch,
                reference=sources.reference(artifact),
                files=[msgspec.convert(blob.record(), File) for blob in blobs],
            )
            for artifact, arch, blobs in contents
        ]
    )


def write(path: Path, contents: Contents, sources: Sources) -> None:
    distinct = {blob.sha256: blob for _, _, blobs in contents for blob in blobs}
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(_zip_info(INDEX), index_of(contents, sources).as_json(indent=1))
        for digest, blob in sorted(distinct.items()):
            info = _zip_info(f"blobs/{digest}.zst")
            info.file_size = blob.compressed.stat().st_size
            with blob.compressed.open("rb") as source, archive.open(info, "w") as target:
                shutil.copyfileobj(source, target)


def members(path: Path) -> list[Member]:
    with _opened(path) as (_, index):
        return index.artifacts


def predates(path: Path, artifact: Artifact, arch: str) -> bool:
    """Whether the release that wrote the bundle could not have had this artifact."""
    held = {(each.name, each.version) for each in members(path) if each.arch == arch}
    names = {name for name, _ in held}
    if artifact.name == "crictl":
        return "containerd" in names and "crictl" not in names
    return artifact.name in names.intersection(OWN) and (artifact.name, artifact.version) not in held


def extract(path: Path, artifact: Artifact, arch: str, target: Path) -> None:
    """Fill the cache entry `target`, checking every file."""
    with _opened(path) as (archive, index):
        member = _find(path, index, artifact, arch)
        blobs = [Blob(**msgspec.to_builtins(file), compressed=target / f"{file.sha256}.zst") for file in member.files]
        try:
            if absent := set(artifact.files) - {blob.path for blob in blobs}:
                raise entry.Damaged(f"it lacks {', '.join(sorted(absent))}")
            for blob in blobs:
                _copy_out(archive, blob)
                entry.verify(blob)
        except entry.Damaged as damage:
            raise Failure(f"Damaged in {path}: {damage}. Copy the bundle again, or write a new one.") from None
    entry.write_manifest(target, blobs)


def _copy_out(archive: zipfile.ZipFile, blob: Blob) -> None:
    try:
        with _open(archive, f"blobs/{blob.sha256}.zst") as source, blob.compressed.open("wb") as file:
            shutil.copyfileobj(source, file)
    except _ZIP_ERRORS as error:
        raise entry.Damaged(f"{blob.path} does not match its checksum or is missing") from error


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Damage to these two fields would otherwise come out as a decompressor's error, or as the disk's."""
    info = archive.getinfo(name)
    if info.compress_type != zipfile.ZIP_STORED or info.header_offset < 0:
        raise zipfile.BadZipFile(name)
    return archive.open(info)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Index]]:
    unreadable = Failure(f"{path} is not a bundle, or is cut short or damaged. Copy it again, or write a new one.")
    try:
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}.") from None
    except _ZIP_ERRORS:
        raise unreadable from None
    with archive:
        try:
            with _open(archive, INDEX) as file:
                listed = json.loads(file.read(_MAX_INDEX))
            if listed["format"] != FORMAT:
                raise Failure(
                    f"{path} has format {listed['format']}, and this kubewright reads format {FORMAT}. "
                    "Write it again with this release."
                )
            index = msgspec.convert(listed, Index)
        except (*_ZIP_ERRORS, msgspec.ValidationError, ValueError, TypeError):
            raise unreadable from None
        yield archive, index


def _find(path: Path, index: Index, artifact: Artifact, arch: str) -> Member:
    related = [member for member in index.artifacts if member.name == artifact.name]
    for member in related:
        if (member.version, member.arch) == (artifact.version, arch):
            return member
    others = ", ".join(f"{member.version} ({member.arch})" for member in related[:6])
    raise Failure(
        f"Not in {path}{f', which has {others}' if others else ''}. Write the bundle again from this cluster file, "
        f"with this release of kubewright and `--arch {arch}`."
    )


def _zip_info(name: str) -> zipfile.ZipInfo:
    """With a fixed time, so that the same artifacts give the same bundle."""
    info = zipfile.ZipInfo(name)
    info.external_attr = 0o644 << 16
    return info
