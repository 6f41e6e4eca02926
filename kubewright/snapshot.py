"""An etcd snapshot on the operator's machine, and the order to restore it."""

import hashlib
import json
import mmap
import os
import re
from pathlib import Path
from typing import TypedDict

from kubewright.errors import Failure

#: Set by `kubewright restore` for the one `pulumi up` that it runs.
ORDER = "KUBEWRIGHT_RESTORE"
HASH_BYTES = 32


class Order(TypedDict):
    file: str
    sha256: str
    #: The new etcd cluster's.
    token: str
    revision_bump: str


def ordered() -> Order | None:
    order: Order | None = json.loads(os.environ.get(ORDER, "null"))
    return order


def owner_mark(cluster_id: str) -> str:
    """In an annotation of every cluster, and so in its snapshots."""
    return f"kubewright-cluster-{cluster_id}"


def check(file: Path, cluster_id: str) -> set[int]:
    """Refuses a snapshot that is damaged or another cluster's. Returns the encryption keys' generations in it."""
    if file.stat().st_size <= HASH_BYTES:
        raise Failure(f"{file} is not an etcd snapshot; take one with `kubewright backup`")
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        with memoryview(content) as view:
            whole = hashlib.sha256(view[:-HASH_BYTES]).digest() == content[-HASH_BYTES:]
        if not whole:
            raise Failure(f"{file} is damaged, or is not an etcd snapshot: it does not match its own hash; use another")
        if content.find(owner_mark(cluster_id).encode()) < 0:
            raise Failure(f"{file} is another cluster's, whose keys this stack lacks; select that cluster's stack")
        return {int(found[1]) for found in re.finditer(rb"k8s:enc:secretbox:v1:key(\d+):", content)}
