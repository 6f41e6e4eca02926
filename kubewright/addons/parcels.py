"""What an add-on's step needs that cannot be among its inputs: it is too large, or differs between checkouts.

The program writes it during `up`, as it does the roster. No secret goes here.
"""

import hashlib
from pathlib import Path

from kubewright.artifacts.cache import replacing
from kubewright.errors import Failure


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def write(cluster_id: str, name: str, content: bytes) -> None:
    path = _path(cluster_id, name)
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)


def read(cluster_id: str, name: str, expected: str | None = None) -> bytes:
    path = _path(cluster_id, name)
    content = path.read_bytes() if path.exists() else None
    if content is None or expected not in (None, digest(content)):
        raise Failure(f"{path} was changed or removed during this run. Run `pulumi up` again.")
    return content


def _path(cluster_id: str, name: str) -> Path:
    return Path(".kubewright") / "addons" / cluster_id / name
