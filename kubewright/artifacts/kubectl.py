"""kubectl for the operator's own machine, which may be a Mac."""

import platform
from pathlib import Path

from kubewright.artifacts import conda, store, upstream
from kubewright.artifacts.download import Unreachable
from kubewright.artifacts.sources import Sources
from kubewright.base.files import notice, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir, offline
from kubewright.catalog import versions

#: Where no cluster says otherwise. conda-forge has it.
VERSION = "1.34.3"


def for_operator(arch: str, sources: Sources, version: str = VERSION) -> Path:
    system = f"{platform.system().lower()}-{arch}"
    path = cache_dir() / "kubectl" / f"{version}-{system}" / "kubectl"
    with locked(path):
        if not path.exists():
            with replacing(path) as partial:
                if not _from_upstream(version, system, sources, partial):
                    partial.symlink_to(_offline(version, arch))
    return path


def _offline(version: str, arch: str) -> Path:
    if platform.system() == "Linux":  # The controllers' own, which is built where conda-forge lacks the release.
        return store.plain(versions.artifact("kubectl", version), arch, Sources(source="offline"), "kubectl").absolute()
    return conda.environment(f"kubernetes-client=={version}", dependencies=False) / "bin" / "kubectl"


def _from_upstream(version: str, system: str, sources: Sources, path: Path) -> bool:
    if (offline() or sources.source == "offline") and not sources.mirror:
        return False
    try:
        archive = upstream.kubernetes_archive(version, "client", system, sources)
    except Unreachable as silence:
        if sources.mirror:
            raise
        notice(f"{silence} Using the offline source's kubectl instead.")
        return False
    upstream.extract(archive, {"kubernetes/client/bin/kubectl": path})
    path.chmod(0o755)
    return True
