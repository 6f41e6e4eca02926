"""What `decide` is given besides the cluster file and the prior state, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kubewright.base.endpoints import Target
from kubewright.base.snapshot import Order
from kubewright.lifecycle.instructions import Instructions
from kubewright.lifecycle.local import SeenMachine
from kubewright.lifecycle.openstack.plan import Plan
from kubewright.lifecycle.order import Step
from kubewright.lifecycle.settings import Setting
from kubewright.render.files import Payload
from kubewright.spec.model import Spec
from kubewright.state.cloud import CloudFacts
from kubewright.state.pool_stacks import SeenCluster, SeenPool
from kubewright.state.reconciler import Reconciled, Request
from kubewright.state.records import EtcdBootstrap, LastUpdate, Leftovers, RemovedHosts, Update

#: A node's whole payloads, by `files` and `keys`.
Staged = Mapping[str, Payload]
#: The keys of `Observed.digests`: what reaches nodes and shows in no setting, and everything else.
OF_NODES, OF_CLUSTER = "nodes", "cluster"


@dataclass(frozen=True)
class SeenHost:
    host_key: str
    #: What the other nodes reach it by. Empty for the bastion.
    address: str
    #: Its `Target`, but for the name, the key and the bastion.
    way: Mapping[str, Any] = field(default_factory=lambda: {"port": 22, "user": "root"})


@dataclass(frozen=True)
class Observed:
    """What is None is not known. Previews open no SSH connection, and certificates come from the engine."""

    #: The cluster file as `spec.record` has it, with the digests of the files that it names.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: The labels of the objects in `addons.manifests`.
    objects: Sequence[str] = ()
    restore: Order | None = None
    secrets_provider: str | None = None
    #: What kept something from being looked at.
    problems: Sequence[str] = ()
    local_machines: Sequence[SeenMachine] = ()
    hosts: Mapping[str, SeenHost] = field(default_factory=dict)
    cloud: CloudFacts | None = None
    #: Of all that the run is made from, and whether certificates are due all the same.
    digests: Mapping[str, str] = field(default_factory=dict)
    renewal: bool = False
    #: Random, for an update that begins.
    run: str = ""
    #: By controller and etcd member that was asked, and has one.
    last_updates: Mapping[str, LastUpdate] = field(default_factory=dict)
    #: By node, the report of why it could not be logged in to.
    unreachable: Mapping[str, str] = field(default_factory=dict)
    #: Those, and the nodes whose etcd, API server or kubelet does not work.
    broken: Collection[str] = ()
    #: The nodes in the cluster's inventory, and etcd's voters, whoever made them.
    joined: Collection[str] | None = None
    #: What this run would stage on each machine that stays.
    staged: Mapping[str, Staged] | None = None
    #: The machines that Pulumi itself replaces, after `--replace` or `--refresh`.
    forced: Collection[str] = ()
    #: The pools that other stacks run, by name.
    pool_stacks: Mapping[str, SeenPool] | None = None
    #: In a pool's stack.
    cluster: SeenCluster | None = None
    #: In a run that `kubewright reconcile` has begun.
    request: Request | None = None

    def without_routers(self) -> "Observed":
        """So that nothing is refused for which routers the subnet is on."""
        return replace(self, cloud=replace(self.cloud, routers=None)) if self.cloud else self


@dataclass(frozen=True)
class Refusal:
    reasons: Sequence[str]

    def __str__(self) -> str:
        return "\n".join(self.reasons)


@dataclass(frozen=True)
class Effect:
    """What happens to a node."""

    role: str
    action: Literal["created", "adopted", "replaced", "removed", "changed"]
    drained: bool = False
    rebooted: bool = False
    #: systemd units.
    restarts: tuple[str, ...] = ()
    #: Those of which the state cannot tell.
    may_restart: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    stops: tuple[str, ...] = ()
    #: Changed files that restart nothing.
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Action:
    node: str
    effect: Effect
    why: list[Setting]


@dataclass(frozen=True)
class Loss:
    #: `plan.outline.LOSSES` has each kind.
    kind: str
    names: list[str]


@dataclass(frozen=True)
class Effects:
    """All that a run does to a cluster's machines and data."""

    name: str
    #: In the order of the rollout. Nodes that stay as they are have none.
    actions: list[Action]
    losses: list[Loss]
    #: None if the state has no record to compare with.
    settings: list[Setting] | None = None
    #: By add-on, the labels of the objects that go. None if only its live release knows them.
    deleted_objects: dict[str, list[str] | None] = field(default_factory=dict)
    #: By the names of `openstack quota show`.
    quota: dict[str, int] = field(default_factory=dict)
    starts_enforcing_policies: bool = False
    #: The text of the manifests' objects, as last applied and as in the files. Only a plan has it.
    object_texts: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class Machines:
    #: Those that this run makes, for the first time or in place of another.
    fresh: frozenset[str]
    #: Unless a cloud gives them out.
    addresses: Mapping[str, str] = field(default_factory=dict)
    #: These three are of existing hosts.
    ids: Mapping[str, str] = field(default_factory=dict)
    targets: Mapping[str, Target] = field(default_factory=dict)
    removed_hosts: RemovedHosts | None = None
    cloud: Plan | None = None
    #: What an interrupted run left and no node ever used, described, by id.
    leftovers: Mapping[str, str] = field(default_factory=dict)

    def node_link(self, spec: Spec) -> str:
        """An address that every node reaches from its own: that of their range, or else the first controller's."""
        nodes = self.cloud.site.cidr if self.cloud else spec.network.nodes
        return str(nodes.network_address) if nodes and not spec.ssh else self.addresses[spec.controllers[0].name]


@dataclass(frozen=True)
class Decision:
    effects: Effects
    machines: Machines
    #: The state's own if the run changes nothing. Otherwise the nodes must be asked, and `decide` called again.
    update: Update
    begins_update: bool
    #: The nodes that the change may reach, as far as that shows before anything is staged.
    reached: Collection[str]
    #: The nodes that stay as they are since they do not answer, with the reports.
    unreachable: Mapping[str, str]
    #: The nodes that have run, and get new machines, in the order of their turns.
    replaced: Sequence[str]
    #: What each step waits for. Removals come after all of them, within the limits of `instructions`.
    order: Mapping[Step, Sequence[Step]]
    #: Whether nodes take turns. None if that depends on what is staged; `order` is then as if they did.
    chained: bool | None
    instructions: Instructions
    #: Machines that go, and that the state has no `leave` for. Only `Observed.joined` tells whether they may.
    unrecorded: Sequence[str]
    #: The one that stands. None if this run bootstraps etcd.
    bootstrap: EtcdBootstrap | None
    #: Changes with a restore. None for a new cluster, whose id it is.
    cluster_token: str | None
    #: By etcd member: the addresses of those that the user took out of the file as it joined.
    leaving: Mapping[str, Sequence[str]]
    #: By node and group, and by add-on: counters that make a step run again after one that did not finish.
    rounds: Mapping[str, Mapping[str, int]]
    attempts: Mapping[str, int]
    leftovers: Leftovers | None
    first_login_key: str
    #: The newest that the state keeps, since a snapshot may need any.
    encryption_generation: int
    secrets_provider: str
    reconciled: Reconciled | None
    #: Whether the first generation of the CAs and keys is another installer's.
    imported: bool
    #: The nodes that came with that cluster, until the adoption is finished.
    adopted: Collection[str]
