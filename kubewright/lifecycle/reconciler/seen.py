"""What a pass has observed, and what it makes of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kubewright.state.reconciler import Order
from kubewright.state.records import LastUpdate

Power = Literal["on", "off", "error", "gone"]
EXEMPT = "kubewright.io/exempt"


@dataclass(frozen=True)
class SeenNode:
    #: Why it is unhealthy, as the cluster or the back end sees it. That it does not answer SSH is no such reason.
    fault: str = ""
    #: When that began, if the API knows.
    since: float | None = None
    #: Whether it takes a login. A healthy worker is not asked, unless it has missed an update.
    answers: bool = True
    #: None for an existing host, when the back end does not answer, and while it is at work on the machine.
    power: Power | None = None
    #: Whether it is a member of etcd that serves.
    votes: bool = False
    exempt: bool = False
    #: By kubewright.
    cordoned: bool = False
    #: The PersistentVolumes that are tied to it. They are looked up only if it is unhealthy.
    volumes: Sequence[str] = ()
    #: The program's own resources that take an input from its machine.
    dependents: Sequence[str] = ()


@dataclass(frozen=True)
class Health:
    now: float
    api_answers: bool
    nodes: Mapping[str, SeenNode]
    last_updates: Mapping[str, LastUpdate] = field(default_factory=dict)

    @property
    def unhealthy(self) -> list[str]:
        return sorted(name for name, node in self.nodes.items() if node.fault)


@dataclass(frozen=True)
class Database:
    bytes: int
    bytes_in_use: int
    quota_bytes: int
    full: bool


@dataclass(frozen=True)
class Needs:
    """What upkeep goes by. It is looked at less often than health."""

    #: The nodes whose system asks for one.
    reboots: Sequence[str] = ()
    databases: Sequence[Database] = ()


@dataclass
class Plan:
    #: The most urgent first. Only that one is carried out before the cluster is observed again.
    orders: list[Order] = field(default_factory=list)
    #: Sentences: why something is not done, and what is only not due yet.
    held: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
