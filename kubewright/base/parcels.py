"""What an add-on's step needs that cannot be among its inputs: it is too large, or differs between checkouts.

The program writes it during `up`, as it does the roster. A chart's own files may hold keys, so the
folder is private.
"""

import hashlib
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.base.files import replacing

FOLDER = Path(".kubewright/addons")
#: It holds for one run, so as an input it would change again in the next. No release has a dot in its name.
PLANNED_LOSSES = "manifests.losses"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def make_private() -> None:
    """An earlier release let others read the folder, which still has the charts that left the cluster file."""
    if FOLDER.is_dir():
        FOLDER.chmod(0o700)


def write(cluster_id: str, name: str, content: bytes) -> None:
    path = _path(cluster_id, name)
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)
    path.chmod(0o600)


def read(cluster_id: str, name: str, expected: str | None = None) -> bytes:
    path = _path(cluster_id, name)
    content = path.read_bytes() if path.exists() else None
    if content is None or expected not in (None, digest(content)):
        raise Failure(f"{path} was changed or removed during this run. Run `pulumi up` again.")
    return content


def _path(cluster_id: str, name: str) -> Path:
    return FOLDER / cluster_id / name
