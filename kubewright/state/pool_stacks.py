"""What a cluster and the stacks of its pools tell each other, through the API."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.state.records import InCluster, LastUpdate, OfCluster, Record

#: The rotations that reach a worker's files.
ROTATED = ("root_ca", "kubernetes_ca")
#: Among `api_servers`: the address that all controllers share.
SHARED_ADDRESS = "api"


class Published(InCluster):
    """All that a pool's nodes need of the cluster. None of it is secret."""

    pool: str
    #: In the shape of a cluster file.
    settings: dict[str, Any]
    #: The ranges of the pool's nodes.
    addresses: list[str]
    #: Addresses, by controller.
    api_servers: dict[str, str]
    #: Public PEM texts, by the names that the PKI gives them.
    certificates: dict[str, str]
    rotation: dict[str, int]
    #: Those that the cluster's own pods expect on every node.
    images: list[str]


class Joined(OfCluster):
    """In a pool's state. The id is that of the pool's stack."""

    published: Published


class Applied(Record):
    """The part of `Published` that the cluster waits for, as the pool's last finished update gave it to every node."""

    rotation: dict[str, int]
    api_servers: dict[str, str]
    images: list[str]


class PoolStatus(Record):
    #: The id of the stack that runs the pool, from before its first machine until after its last.
    owner: str = ""
    update: LastUpdate = LastUpdate()
    applied: Applied | None = None


@dataclass(frozen=True)
class SeenNode:
    #: The kubelet's. Empty until that has reported.
    version: str
    ready: bool


@dataclass(frozen=True)
class SeenPool:
    status: PoolStatus
    nodes: Mapping[str, SeenNode]

    @property
    def in_use(self) -> bool:
        return bool(self.status.owner or self.nodes)


@dataclass(frozen=True)
class SeenCluster:
    """By a pool's stack."""

    published: Published
    #: The pool's newest. It is a secret.
    kubeconfig: str
    pool: SeenPool
    #: How many Nodes it has that are not the pool's.
    other_nodes: int
