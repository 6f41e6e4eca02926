"""An etcd snapshot on the operator's machine, and the order to restore it."""

import hashlib
import json
import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from kubewright.base.errors import Failure
from kubewright.base.tags import cluster_annotation

#: Set by `kubewright restore` for the one `pulumi up` that it runs.
ORDER = "KUBEWRIGHT_RESTORE"
HASH_BYTES = 32
#: The size of a database is a multiple of this, by which etcd too tells whether it has a hash.
PAGE_BYTES = 512


class Order(TypedDict):
    file: str
    sha256: str
    cluster_id: str
    #: The generation of the encryption key that its Secrets need, if it has any.
    key: int | None
    #: The new etcd cluster's.
    cluster_token: str
    revision_bump: str


def ordered_for(cluster_id: str | None) -> Order | None:
    """A program may have other clusters, which the restore must leave alone."""
    order: Order | None = json.loads(os.environ.get(ORDER, "null"))
    return order if order and order["cluster_id"] == cluster_id else None


@dataclass(frozen=True)
class Content:
    #: The ids of the clusters that it names: its own, and rarely one that a user has written down in it.
    cluster_ids: set[str]
    #: The generations of the encryption keys in it. Pages that etcd has freed may still show earlier ones.
    keys: set[int]


def read(file: Path) -> Content:
    """Refuses a snapshot that is damaged."""
    if file.stat().st_size <= HASH_BYTES:
        raise Failure(f"{file} is not an etcd snapshot; take one with `kubewright backup`")
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        with memoryview(content) as view:
            whole = hashlib.sha256(view[:-HASH_BYTES]).digest() == content[-HASH_BYTES:]
        if not whole:
            raise Failure(f"{file} is damaged, or is not an etcd snapshot: it does not match its own hash; use another")
        return Content(
            {found.decode() for found in re.findall(cluster_annotation("([0-9a-f]{16})").encode(), content)},
            {int(found) for found in re.findall(rb"k8s:enc:secretbox:v1:key(\d+):", content)},
        )


def add_hash(file: Path) -> None:
    """Makes a snapshot of a copy of etcd's database, which lacks only the hash at its end."""
    if file.stat().st_size % PAGE_BYTES == 0:
        with file.open("r+b") as opened:
            opened.write(hashlib.file_digest(opened, "sha256").digest())
