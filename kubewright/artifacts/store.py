"""The operator's cache of artifacts. With a warm cache this imports the standard library only."""

from __future__ import annotations

import hashlib
import platform
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from kubewright.artifacts import entry
from kubewright.artifacts.entry import Blob
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.base.files import notice, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir, offline
from kubewright.catalog import selection, versions
from kubewright.catalog.versions import Artifact, ChartArchive

if TYPE_CHECKING:
    from kubewright.spec.model import Spec

__all__ = ["Blob", "Sources", "discard", "fetch", "needed", "plain", "prefetch", "this_arch"]


def this_arch() -> str:
    machine = platform.machine()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def fetch(artifact: Artifact, arch: str, sources: Sources) -> list[Blob]:
    """The artifact's files, fetched or built if the cache lacks them."""
    home, origins = _home(artifact, arch), _origins(artifact, sources)
    if blobs := _cached(home, origins):
        return blobs
    with locked(home):
        if blobs := _cached(home, origins):
            return blobs
        from kubewright.artifacts.obtain import obtain

        blobs = entry.read(obtain(artifact, artifact.arch_on(arch), sources, home, origins))
        assert blobs
        return blobs


def plain(artifact: Artifact, arch: str, sources: Sources, path: str) -> Path:
    """One of the artifact's files, uncompressed."""
    blob = {blob.path: blob for blob in fetch(artifact, arch, sources)}[path]
    target = blob.compressed.parent / "plain" / path
    if not target.exists():
        try:
            with replacing(target) as partial, partial.open("wb") as file:
                file.writelines(entry.plain_chunks(blob))
                partial.chmod(blob.mode)
        except entry.Damaged as damage:
            raise damaged_in_cache(artifact, arch, damage) from None
    return target


def source_in_cache(artifacts: list[Artifact]) -> str | None:
    """The one that `setup` came to use on this machine, if it has run."""
    homes = [_home(artifact, arch) for artifact in artifacts for arch in versions.ARCHITECTURES]
    found = {next((it for it in ("upstream", "offline") if entry.read(home / it)), None) for home in homes}
    return next((it for it in ("offline", "upstream") if it in found), None)


def discard(artifact: Artifact, arch: str) -> None:
    """Forget the artifact, so that the next `fetch` gets it afresh."""
    home = _home(artifact, arch)
    with locked(home):
        shutil.rmtree(home, ignore_errors=True)


def damaged_in_cache(artifact: Artifact, arch: str, damage: entry.Damaged) -> Failure:
    discard(artifact, arch)
    return Failure(f"{artifact.directory} ({arch}) was damaged in the cache: {damage}. It is removed now; run again.")


def needed(spec: Spec, sources: Sources | None = None) -> list[Artifact]:
    """Every artifact that some machine of the cluster gets, with the images of `sources`."""
    own = [artifact for node in spec.nodes for artifact in selection.on_machine(spec, node).artifacts]
    images = map(versions.extra_image, (sources or Sources.of(spec)).images)
    return list(dict.fromkeys([*own, *selection.charts(spec), *images]))


def prefetch(spec: Spec, arch: str | None = None, sources: Sources | None = None) -> None:
    """Warm the cache, for this machine's architecture unless another is named. Silent if it is warm."""
    arch, sources = arch or this_arch(), sources or Sources.of(spec)
    missing = [item for item in needed(spec, sources) if not _cached(_home(item, arch), _origins(item, sources))]
    for artifact in missing:  # Before the others take their minutes.
        if _origins(artifact, sources) == ("offline",):
            versions.need_offline_build(artifact, arch)
    for number, artifact in enumerate(missing, 1):
        notice(f"[{number}/{len(missing)}] {sources.reference(artifact) or artifact.directory} for {arch}")
        start = time.monotonic()
        size = sum(blob.size for blob in fetch(artifact, arch, sources))
        notice(f"      {size / 2**20:.1f} MiB in {time.monotonic() - start:.0f} s")


def _home(artifact: Artifact, arch: str) -> Path:
    if arch not in (*versions.ARCHITECTURES, versions.ANY):
        raise Failure(f"There are no node binaries for {arch}. Use {' or '.join(versions.ARCHITECTURES)} machines.")
    return cache_dir() / "artifacts" / artifact.arch_on(arch) / artifact.directory


def _origins(artifact: Artifact, sources: Sources) -> tuple[str, ...]:
    """Where the artifact may come from, best first. Each is cached apart, as their bytes differ."""
    if sources.bundle:
        try:
            seen = sources.bundle.stat()
        except OSError as error:
            raise Failure(f"{sources.bundle}: {error.strerror}. Write the bundle with `kubewright bundle`.") from None
        identity = f"{seen.st_ino} {seen.st_size} {seen.st_mtime_ns}"
        return (f"bundle-{hashlib.sha256(identity.encode()).hexdigest()[:12]}",)
    if artifact.is_extra_image:
        return ("registry",)
    if artifact.name in versions.OWN:
        return ("own",)
    if isinstance(artifact, ChartArchive):
        pin = selection.pin_of(artifact)
        if pin is None:
            return ("repository",)
        if not pin.repository:
            return ("offline",)
    if sources.mirror:
        return ("upstream",)
    if sources.source and not isinstance(artifact, ChartArchive):
        return (sources.source,)
    return ("offline",) if offline() or sources.source == "offline" else ("upstream", "offline")


def _cached(home: Path, origins: tuple[str, ...]) -> list[Blob] | None:
    return next(filter(None, (entry.read(home / origin) for origin in origins)), None)
