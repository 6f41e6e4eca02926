"""OCI archives for `ctr images import`. The same content always gives the same bytes."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kubewright.catalog import versions
from kubewright.catalog.images import PROGRAM_IMAGES, UNPRIVILEGED
from kubewright.catalog.versions import Artifact

OCI = "application/vnd.oci.image"
USER = UNPRIVILEGED
Descriptor = Mapping[str, Any]


def replace_with_image(binary: Path, artifact: Artifact, arch: str, beside: Mapping[str, bytes] | None = None) -> None:
    """Turn a binary into `image.tar` beside it, an image that runs only that. `beside` has what it needs, by path."""
    settings: dict[str, Any] = {"Entrypoint": [f"/{binary.name}"], "User": USER, "WorkingDir": "/"}
    files: dict[str, Path | bytes | str] = {binary.name: binary, **(beside or {})}
    if about := PROGRAM_IMAGES.get(artifact.name):
        settings["User"] = about.user
        files |= {f"bin/{name}": f"/{binary.name}" for name in about.links}
        if about.public_cas:
            from requests.utils import DEFAULT_CA_BUNDLE_PATH

            files["etc/ssl/certs/ca-certificates.crt"] = Path(DEFAULT_CA_BUNDLE_PATH).read_bytes()
    # Every node copies an add-on's image into containerd, and few ever unpack it.
    write_image(binary.with_name("image.tar"), versions.image_name(artifact), files, settings, arch, bool(about))
    binary.unlink()


def write_image(
    path: Path,
    name: str,
    programs: Mapping[str, Path | bytes | str],
    settings: Mapping[str, Any],
    arch: str,
    compressed: bool = False,
) -> None:
    """An image of one layer, which holds `programs` under their keys. Text is the target of a link."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for place, program in programs.items():
            if isinstance(program, str):
                link = tarfile.TarInfo(place)
                link.type, link.linkname = tarfile.SYMTYPE, program
                archive.addfile(link)
            else:
                _add(archive, place, program, 0o755)
    blobs: dict[str, bytes] = {}
    write_archive(path, name, manifest([layer.getvalue()], settings, arch, blobs, compressed), blobs)


def manifest(
    layers: Sequence[bytes], settings: Mapping[str, Any], arch: str, blobs: dict[str, bytes], compressed: bool = False
) -> Descriptor:
    """Describes an image of these tar files, and adds what it is made of to `blobs`."""

    def describe(media_type: str, content: bytes) -> Descriptor:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        blobs[digest] = content
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    kind = f"{OCI}.layer.v1.tar{'+gzip' if compressed else ''}"
    described = [describe(kind, gzip.compress(layer, 6, mtime=0) if compressed else layer) for layer in layers]
    config = {
        "architecture": arch,
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]},
    }
    content = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": describe(f"{OCI}.config.v1+json", _json(config)),
        "layers": described,
    }
    return describe(f"{OCI}.manifest.v1+json", _json(content))


def write_archive(path: Path, name: str, top: Descriptor, blobs: Mapping[str, bytes | Path]) -> None:
    """`top` describes the manifest or index that gets `name`; `blobs` are keyed by digest."""
    annotations = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
    index = {"schemaVersion": 2, "manifests": [{**top, "annotations": annotations}]}
    with tarfile.open(path, "w") as archive:
        _add(archive, "oci-layout", _json({"imageLayoutVersion": "1.0.0"}))
        _add(archive, "index.json", _json(index))
        for digest in sorted(blobs):
            _add(archive, f"blobs/{digest.replace(':', '/')}", blobs[digest])


def _add(archive: tarfile.TarFile, name: str, content: bytes | Path, mode: int = 0o644) -> None:
    member = tarfile.TarInfo(name)
    member.mode = mode
    member.size = len(content) if isinstance(content, bytes) else content.stat().st_size
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
        archive.addfile(member, file)


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
