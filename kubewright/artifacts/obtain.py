"""Filling a cache entry from the first origin that answers."""

import shutil
from pathlib import Path

from kubewright.artifacts import bundle, charts, entry, image, offline, own, registry, upstream
from kubewright.artifacts.download import Unreachable
from kubewright.artifacts.sources import Sources
from kubewright.base import paths
from kubewright.base.errors import Failure
from kubewright.base.files import notice, replacing
from kubewright.catalog.versions import CHART_FILE, OWN, Artifact, ChartArchive

# Each try at such a host would wait for the connect timeout again.
_silent_hosts: set[str] = set()


def obtain(artifact: Artifact, arch: str, sources: Sources, home: Path, origins: tuple[str, ...]) -> Path:
    """Return the new entry below `home`, which the caller has locked."""
    for leftover in home.glob(".*"):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        if origins == ("upstream",) and not sources.mirror and paths.offline():
            raise Failure(
                "The stack has upstream's binaries. Unset KUBEWRIGHT_OFFLINE, or set `artifacts.source: offline`."
            )
        if origins == ("upstream", "offline") and upstream.host(artifact) not in _silent_hosts:
            try:
                return _fill(artifact, arch, sources, home / "upstream")
            except Unreachable:
                _silent_hosts.add(upstream.host(artifact))
                notice(f"{upstream.host(artifact)} cannot be reached: using the offline source instead.")
        return _fill(artifact, arch, sources, home / origins[-1])
    except Failure as failure:
        raise type(failure)(f"{sources.reference(artifact) or artifact.directory} ({arch}): {failure}") from failure


def _build_own(artifact: Artifact, arch: str, files: Path) -> None:
    program = artifact.name.removesuffix("-image")
    binary = files / (program if artifact.is_image else artifact.files[0])
    if (carried := own.in_package(artifact, arch)).is_file():
        shutil.copyfile(carried, binary)
    else:
        own.build(artifact, arch, binary)
    if artifact.is_image:
        image.replace_with_image(binary, artifact, arch)


def _build_beside(old_bundle: Path, artifact: Artifact, arch: str, files: Path) -> None:
    try:
        (_build_own if artifact.name in OWN else offline.build)(artifact, arch, files)
    except Failure as failure:
        raise Failure(
            f"{old_bundle} is from another release of kubewright, so this had to be built. "
            f"Write the bundle again with this release, where a Go module proxy is in reach.\n{failure}"
        ) from None


def _fill(artifact: Artifact, arch: str, sources: Sources, target: Path) -> Path:
    shutil.rmtree(target, ignore_errors=True)
    with replacing(target) as partial:
        partial.mkdir()
        if sources.bundle and not bundle.predates(sources.bundle, artifact, arch):
            bundle.extract(sources.bundle, artifact, arch, partial)
            return target
        files = partial / "files"
        files.mkdir()
        if sources.bundle:  # The rest of it still serves.
            _build_beside(sources.bundle, artifact, arch, files)
        elif artifact.is_extra_image:
            if not (reference := sources.reference(artifact)):
                raise Failure("It is not among `artifacts.images`.")
            registry.pull(reference, arch, sources, files / "image.tar")
        elif isinstance(artifact, ChartArchive) and target.name == "offline":
            (files / CHART_FILE).write_bytes(charts.from_module(artifact))
        elif isinstance(artifact, ChartArchive):
            (files / CHART_FILE).write_bytes(charts.from_repository(artifact, sources))
        elif artifact.name in OWN:
            _build_own(artifact, arch, files)
        elif target.name == "upstream":
            upstream.unpack(artifact, arch, sources, files)
        else:
            offline.build(artifact, arch, files)
        entry.pack(files, partial)
    return target
