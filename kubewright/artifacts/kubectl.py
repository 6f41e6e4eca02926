"""kubectl for the operator's own machine, which may be a Mac."""

import platform
from pathlib import Path

from kubewright.artifacts import conda, upstream
from kubewright.artifacts.download import Unreachable
from kubewright.artifacts.sources import Sources
from kubewright.base.files import notice, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir, offline

VERSION = "1.34.3"


def for_operator(arch: str, sources: Sources) -> Path:
    system = f"{platform.system().lower()}-{arch}"
    path = cache_dir() / "kubectl" / f"{VERSION}-{system}" / "kubectl"
    with locked(path):
        if not path.exists():
            with replacing(path) as partial:
                if not _from_upstream(system, sources, partial):
                    prefix = conda.environment(f"kubernetes-client=={VERSION}", dependencies=False)
                    partial.symlink_to(prefix / "bin" / "kubectl")
    return path


def _from_upstream(system: str, sources: Sources, path: Path) -> bool:
    if offline() and not sources.mirror:
        return False
    try:
        archive = upstream.kubernetes_archive(VERSION, "client", system, sources)
    except Unreachable as silence:
        if sources.mirror:
            raise
        notice(f"{silence} Using conda-forge's kubectl instead.")
        return False
    upstream.extract(archive, {"kubernetes/client/bin/kubectl": path})
    path.chmod(0o755)
    return True
