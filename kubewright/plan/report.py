"""What a plan says. `kubewright plan --json` prints these values as they are."""

from dataclasses import dataclass, field
from typing import Literal

from kubewright.lifecycle.decision import Effect, Loss
from kubewright.lifecycle.settings import Setting

Result = Literal["no-change", "change", "destructive", "error"]
EXIT_CODES: dict[Result, int] = {"no-change": 0, "error": 2, "change": 3, "destructive": 4}


@dataclass(frozen=True)
class Nodes:
    names: list[str]
    effect: Effect
    why: list[Setting]


@dataclass(frozen=True)
class Certificates:
    issued: list[str]
    reissued: list[str]
    dropped: list[str]


@dataclass(frozen=True)
class Object:
    """One of `addons.manifests` that is new or changed."""

    #: As `Kind.group namespace/name`.
    label: str
    action: Literal["created", "changed"]
    #: The lines of a unified diff. Those that start with `#` are remarks.
    diff: tuple[str, ...]


@dataclass(frozen=True)
class Addon:
    name: str
    action: str
    why: list[Setting]
    #: The objects that go, as `Kind.group namespace/name`.
    deletes: list[str] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)


@dataclass(frozen=True)
class Resources:
    type: str
    action: str
    names: list[str]


@dataclass(frozen=True)
class ClusterPlan:
    #: Of the `Cluster` resource.
    resource: str
    name: str
    action: Literal["created", "changed", "destroyed"]
    #: None if the state has no record to compare with.
    settings: list[Setting] | None
    nodes: list[Nodes]
    certificates: Certificates
    addons: list[Addon]
    cloud: list[Resources]
    #: By the names of `openstack quota show`. RAM is in MiB.
    quota: dict[str, int]
    #: What runs for the cluster as a whole.
    steps: list[str]


@dataclass(frozen=True)
class Report:
    result: Result
    errors: list[str] = field(default_factory=list)
    data_loss: list[Loss] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    clusters: list[ClusterPlan] = field(default_factory=list)
    #: The rest of the user's program.
    other: list[Resources] = field(default_factory=list)
