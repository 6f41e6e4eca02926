"""Reads what `docker save` and `podman save` write, and writes of it what one node is to import."""

import bz2
import contextlib
import gzip
import hashlib
import io
import json
import lzma
import posixpath
import shutil
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import zstandard

from kubewright.base.errors import Failure
from kubewright.catalog.reference import Reference

T = TypeVar("T")
CHUNK = 1 << 20
#: containerd reads no larger manifest or configuration.
JSON_LIMIT = 4 << 20
SAVE = "Write one with `docker save NAME:TAG -o FILE` or `podman save NAME:TAG -o FILE`."
#: By the bytes that a compressed file begins with.
OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, tarfile.TarError, zlib.error, zstandard.ZstdError)


@dataclass(frozen=True)
class Blob:
    """A part of a file, which any number of threads can read."""

    file: Path
    offset: int
    size: int

    def chunks(self) -> Iterator[bytes]:
        with self.file.open("rb") as source:
            source.seek(self.offset)
            for begin in range(0, self.size, CHUNK):
                if len(chunk := source.read(wanted := min(CHUNK, self.size - begin))) < wanted:
                    raise Failure(f"{self.file} has changed while it was read. Run the command again.")
                yield chunk


@dataclass(frozen=True)
class Image:
    """One name, for one platform."""

    #: In full, as containerd has it.
    name: str
    platform: str
    #: The digest of its configuration, by which the CRI knows it.
    id: str
    config: Blob
    #: Each with the digest of its uncompressed content.
    layers: tuple[tuple[str, Blob], ...]


class _Descriptor(msgspec.Struct):
    digest: str
    annotations: dict[str, str] | None = None


class _Manifest(msgspec.Struct):
    """An index has `manifests`, and an image the others."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class _DockerEntry(msgspec.Struct, rename="pascal"):
    config: str
    layers: list[str] | None = None
    repo_tags: list[str] | None = None


class _RootFs(msgspec.Struct):
    diff_ids: list[str] | None = None


class _Config(msgspec.Struct):
    os: str = "unknown"
    architecture: str = "unknown"
    variant: str = ""
    rootfs: _RootFs = msgspec.field(default_factory=_RootFs)

    @property
    def platform(self) -> str:
        """Without the variant that every processor of its kind has. containerd runs no other."""
        plain = (self.architecture, self.variant) in (("amd64", "v1"), ("arm64", "v8"), ("arm64", "8"))
        return "/".join(filter(None, (self.os, self.architecture, "" if plain else self.variant)))


@contextlib.contextmanager
def read(archives: Sequence[str]) -> Iterator[list[Image]]:
    """Each is a file, the folder of an OCI layout, or `-`. Whatever a node would refuse is refused here."""
    with tempfile.TemporaryDirectory(prefix="kubewright-images-") as scratch:
        found: dict[tuple[str, str], tuple[Image, str]] = {}
        for number, given in enumerate(dict.fromkeys(archives)):
            label = "standard input" if given == "-" else given
            try:
                images = _Archive(label, _members(given, Path(scratch, str(number)))).images()
            except DAMAGE as error:
                raise Failure(f"{label} is cut short or damaged ({error}). {SAVE}") from None
            except OSError as error:
                raise Failure(f"Cannot read {label}: {error.strerror or error}.") from None
            for image in images:
                first, where = found.setdefault((image.name, image.platform), (image, label))
                if first.id != image.id:
                    raise Failure(f"{where} and {label} have different images named {image.name}. Load one of them.")
        yield [image for image, _ in found.values()]


def stream(images: Iterable[Image]) -> Iterator[bytes]:
    """An archive of these images alone, in Docker's format, with each layer once."""
    blobs: dict[str, Blob] = {}
    entries = []
    for image in images:
        parts = {digest.replace(":", "-"): blob for digest, blob in ((image.id, image.config), *image.layers)}
        layers = [digest.replace(":", "-") for digest, _ in image.layers]
        entries.append({"Config": next(iter(parts)), "RepoTags": [image.name], "Layers": layers})
        blobs |= parts
    listing = json.dumps(entries).encode()
    members = [(name, blob.size, blob.chunks()) for name, blob in blobs.items()]
    for name, size, chunks in [*members, ("manifest.json", len(listing), iter([listing]))]:
        member = tarfile.TarInfo(name)
        member.size = size
        yield member.tobuf()
        yield from chunks
        yield bytes(-size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


class _Archive:
    def __init__(self, label: str, members: Mapping[str, Blob]) -> None:
        self._label, self._members = label, members
        self._verified: set[tuple[str, Blob]] = set()

    def images(self) -> list[Image]:
        """Docker 25 and later write both lists. Only the OCI index has every platform, but it may lack the names."""
        if not self._members.keys() & {"index.json", "manifest.json"}:
            exported = " `docker export` writes a container's files, which is no image." * ("etc" in self._folders())
            raise Failure(f"{self._label} is not an image archive.{exported} {SAVE}")
        listed = list(self._in_index()) if "index.json" in self._members else []
        if not any(name for name, _, _ in listed) and "manifest.json" in self._members:
            listed = list(self._in_docker_list())
        named = {config for name, config, _ in listed if name}
        images = []
        for name, config, layers in listed:
            settings = self._json(config, _Config)
            if settings.os == "unknown":  # An attestation or a signature.
                continue
            if config not in named:
                raise Failure(
                    f"{self._label} has an image with no name and tag, so no pod could ask for it. "
                    "Give it one with `docker tag` or `podman tag`, and save it by that, not by its id."
                )
            if name:
                images.append(self._image(name, config, settings, layers))
        if not images:
            raise Failure(f"{self._label} holds no image with its layers. {SAVE}")
        return images

    def _folders(self) -> set[str]:
        return {name.partition("/")[0] for name in self._members}

    def _in_docker_list(self) -> Iterator[tuple[str | None, str, list[str]]]:
        for entry in self._json("manifest.json", list[_DockerEntry]):
            for tag in entry.repo_tags or [""]:
                yield self._name(tag), entry.config, entry.layers or []

    def _in_index(self) -> Iterator[tuple[str | None, str, list[str]]]:
        for top in self._json("index.json", _Manifest).manifests or ():
            notes = top.annotations or {}
            name = self._name(notes.get("io.containerd.image.name") or notes.get("org.opencontainers.image.ref.name"))
            waiting = [_path(top)]
            for path in waiting:
                manifest = self._json(path, _Manifest)
                # An index still lists the platforms that were never pulled or built.
                inner = map(_path, manifest.manifests or ())
                waiting += [each for each in inner if each in self._members and each not in waiting]
                if manifest.config:
                    config, *layers = map(_path, (manifest.config, *(manifest.layers or ())))
                    if path == waiting[0] or self._members.keys() >= {config, *layers}:
                        yield name, config, layers

    def _name(self, given: str | None) -> str | None:
        """None for a digest, and for a tag with no repository, which is all that some OCI layouts have."""
        tagged = (given or "").partition("@")[0]
        if ":" not in tagged.rpartition("/")[2] or tagged.startswith("sha256:"):
            return None
        try:
            return Reference.parse(tagged).full_name
        except Failure as failure:
            raise Failure(f"{self._label}: {failure}") from None

    def _image(self, name: str, config: str, settings: _Config, paths: Sequence[str]) -> Image:
        digests, blob = settings.rootfs.diff_ids or [], self._blob(config)
        if len(digests) != len(paths):
            raise Failure(f"{self._label} is damaged: {name} needs {len(digests)} layers, and has {len(paths)}. {SAVE}")
        layers = tuple(zip(digests, map(self._blob, paths), strict=True))
        # containerd gives the name to an image before it finds a layer damaged, and the good one would be lost.
        for path, layer in zip(paths, layers, strict=True):
            if layer not in self._verified and _uncompressed_digest(layer[1]) != layer[0]:
                raise Failure(f"{self._label} is damaged: its layer {path!r} has another digest. {SAVE}")
            self._verified.add(layer)
        return Image(name, settings.platform, _uncompressed_digest(blob), blob, layers)

    def _blob(self, path: str) -> Blob:
        if (found := self._members.get(posixpath.normpath(path))) is None:
            raise Failure(f"{self._label} is cut short or damaged: it lacks {path!r}. {SAVE}")
        return found

    def _json(self, path: str, kind: type[T]) -> T:
        blob = self._blob(path)
        try:
            if blob.size > JSON_LIMIT:
                raise ValueError(f"it is larger than {JSON_LIMIT >> 20} MiB")
            return msgspec.json.decode(b"".join(blob.chunks()), type=kind)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise Failure(f"{self._label} is not an image archive: {path!r} is not valid ({error}). {SAVE}") from None


def _path(descriptor: _Descriptor) -> str:
    return f"blobs/{descriptor.digest.replace(':', '/')}"


def _members(given: str, spare: Path) -> dict[str, Blob]:
    """The files in an archive, by name. Empty if it is no tar file."""
    file = Path(given)
    if given != "-" and file.is_dir():
        parts = [*file.glob("index.json"), *file.glob("blobs/*/*")]
        return {part.relative_to(file).as_posix(): Blob(part, 0, part.stat().st_size) for part in parts}
    if given == "-" and sys.stdin.isatty():
        raise Failure("`-` reads an archive from standard input, as in `docker save app:1 | kubewright load-image -`.")
    # Nodes read at their own pace, so what cannot be read twice is kept in a file.
    if given == "-" or not file.is_file():
        with contextlib.nullcontext(sys.stdin.buffer) if given == "-" else file.open("rb") as source:
            file = _kept(source, spare.with_suffix(".piped"))
    with file.open("rb") as source:
        if (plain := _uncompressed(source)) is not source:
            file = _kept(plain, spare)
    try:
        archive = tarfile.open(file, "r:")  # noqa: SIM115
    except tarfile.ReadError:
        return {}
    with archive:
        members = {posixpath.normpath(member.name): member for member in archive}
    blobs = {name: Blob(file, each.offset_data, each.size) for name, each in members.items() if each.isreg()}
    for name, each in members.items():  # Docker before 25, and podman, link to a layer that comes twice.
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name) if each.issym() else "", each.linkname))
        if (each.issym() or each.islnk()) and target in blobs:
            blobs[name] = blobs[target]
    return blobs


def _kept(source: Any, file: Path) -> Path:
    try:
        with file.open("wb") as copy:
            shutil.copyfileobj(source, copy, CHUNK)
    except OSError as error:
        if error.errno is None:  # The decompressor's.
            raise
        where = file.parent.parent
        raise Failure(f"Cannot unpack the archive in {where}: {error.strerror}. Set TMPDIR to a larger disk.") from None
    return file


def _uncompressed(source: io.BufferedReader) -> Any:
    begins = source.peek(8)
    return next((opener(source) for magic, opener in OPENERS.items() if begins.startswith(magic)), source)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _uncompressed_digest(blob: Blob) -> str:
    content = _uncompressed(io.BufferedReader(_Chunks(blob.chunks())))
    return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
