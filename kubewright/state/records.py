"""The arguments and results of the steps that a later run, or a command, reads back from the state."""

from typing import Any, Literal, dataclass_transform

import msgspec

from kubewright.base.endpoints import Endpoint, Login, Target
from kubewright.base.layout import API_PORT, ETCD_QUOTA_MIB
from kubewright.base.workspace import digest

#: The environment variable of a local step that holds its arguments.
ARGUMENTS = "KUBEWRIGHT_STEP"
#: The version of these records. `migrations` reads every earlier one.
FORMAT = 2
#: Of a pod network that is not the built-in one: whether a chart brings it, or the user may.
Network = Literal["chart", "optional"] | None


@dataclass_transform(frozen_default=True)
class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Defaults are left out of the state, so a new field with one reruns nothing."""


class Secrets(Record):
    """What a local step gets on stdin."""

    #: Only for a step that a destroy runs, which has no workspace.
    login: Login | None = None
    #: A chart's secret values as YAML, or the secret objects among the manifests.
    content: Any = None
    #: The private keys and a program's secrets among a chart's values, each after its place.
    keys: tuple[tuple[tuple[str | int, ...], Any], ...] = ()
    #: The registries' passwords that a program gave, by the variables that a step reads them from.
    variables: dict[str, str] = {}
    files: dict[str, str] = {}
    #: The seed of a local machine's first host key.
    first_host_key: str = ""
    #: For the copy of the state that the controllers keep.
    sealing_key: str = ""
    #: A pool's, for the steps of its stack that a destroy runs.
    kubeconfig: str = ""


class OfCluster(Record):
    cluster_id: str


class InCluster(OfCluster):
    """Of a step that writes to the API. A restore changes the token, and so runs it again."""

    name: str
    cluster_token: str


class InProject(OfCluster):
    """Of a step that asks an OpenStack cloud."""

    name: str
    cloud: str | None
    region: str | None
    project: str
    #: The types of services that the cluster does not use. They are passed over if they fail.
    unused: tuple[str, ...] = ()


class Lifecycle(Record):
    format: int
    #: False until the cluster first changes: its steps then still have the order in which they were created.
    chained: bool
    #: Of Kubernetes. It is saved with the keys, for a cluster that is built again from a backup.
    version: str = ""


class Update(Record):
    """A run that changed something."""

    serial: int = 0
    #: Random. It tells apart two that copies of one state gave the same serial.
    run: str = ""
    finished: bool = False

    def is_ahead_of(self, other: "Update") -> bool:
        if self.serial != other.serial:
            return self.serial > other.serial
        return self.run != other.run or self.finished > other.finished


class JoinedMachine(Record):
    name: str
    #: Of the update in which it joined.
    serial: int


class LastUpdate(Update):
    """As each controller and etcd member records it. It is not in the API, which may be down or restored."""

    time: str = ""
    version: str = ""
    rotation: dict[str, int] = {}
    #: Every one that has ever joined, by disk id.
    machines: dict[str, JoinedMachine] = {}
    #: The version of an update that did not finish, and whose state is lost.
    lost_upgrade: str = ""


class UpdateEnd(OfCluster):
    name: str
    serial: int
    run: str
    stack: str
    #: The controllers and etcd members.
    targets: list[Target]
    #: Of all that the update was made from.
    digests: dict[str, str]
    #: The nodes that it left as they were.
    unreachable: tuple[str, ...] = ()
    #: The pools that other stacks may run. A destroy asks about each.
    pool_stacks: tuple[str, ...] = ()
    #: Whether the cluster could still be handed back to kubeadm. A destroy then refuses.
    adopting: bool = False


class Lifetime(Record):
    ttl_seconds: int | None


class LocalMachine(OfCluster):
    site: str
    node: str
    address: str
    image: str
    generation: int
    user: str
    worker: bool = False
    image_format: Literal["cloud-init", "ignition"] = "cloud-init"
    virtual: bool = False


class ExistingHost(OfCluster):
    target: Target


class Binaries(Record):
    #: Versions, by name.
    artifacts: dict[str, str]
    images: list[str]
    sources: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(msgspec.json.encode(self, order="sorted"))


class HostSetup(Record):
    """What a pool's machines, or the bastion, must offer and are sent."""

    binaries: Binaries | None
    etcd: bool
    kubelet: bool
    tcp_ports: list[int]
    udp_ports: list[int]
    own_script: bool
    own_resolvers: bool
    nftables: bool
    boot_seconds: int
    reboot: int
    #: Of a local cluster.
    site: str | None = None
    project: InProject | None = None
    virtual: bool = False

    @property
    def controller(self) -> bool:
        return API_PORT in self.tcp_ports

    def endpoint(self, target: Target, address: str) -> Endpoint | None:
        """None for a worker or the bastion."""
        found = Endpoint(target=target, address=address, controller=self.controller, etcd=self.etcd)
        return found if self.controller or self.etcd else None


class Contact(OfCluster):
    #: With the first host key.
    target: Target
    address: str
    #: The name of its `HostSetup`, and the digest of the binaries in that.
    setup: str
    binaries: str
    server_id: str | None = None
    #: The ids of the server and the floating IP that are tagged as used before anything else.
    tag: tuple[str, ...] = ()
    #: What the server's last volumes are for, in the order of its disks.
    volumes: tuple[str, ...] = ()
    #: On its pool's further networks.
    further_addresses: tuple[str, ...] = ()

    def permanent(self, facts: "HostFacts") -> Target:
        return {**self.target, "host_key": facts.host_key or self.target["host_key"]}


class HostFacts(Record):
    arch: str
    cgroup: int
    container: bool
    resolv_conf: str | None
    disk_id: str
    #: The pool's `reboot` at first contact. A machine that came after that order has nothing to reboot for.
    reboot: int = 0
    #: The permanent one, of a machine that kubewright made.
    host_key: str | None = None
    tagged: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    emulated: bool = False


class PoolFiles(OfCluster):
    digest: str


class InitialMember(Record):
    address: str
    disk_id: str


class EtcdBootstrap(OfCluster):
    """Only these disks may start a new etcd cluster, once. A restore is a new bootstrap."""

    initial_members: dict[str, InitialMember]
    cluster_token: str
    #: The immutable ones.
    settings: dict[str, str]
    snapshot: str | None = None
    revision_bump: str | None = None


class Membership(Record):
    initial_members: dict[str, InitialMember]
    cluster_token: str
    members: dict[str, str]
    #: The addresses of the members that the user took out of the file as this one joined.
    leaving: tuple[str, ...] = ()
    quota_mib: int = ETCD_QUOTA_MIB
    snapshot: str | None = None
    revision_bump: str | None = None


class Activation(Record):
    """The agent's request, for `etcd` and `control-plane`."""

    group: str
    #: Of the group's `files` and `keys`, and the `round`, which counts runs that staged files and did not finish.
    digests: dict[str, str]
    version: str = ""
    etcd: Membership | None = None
    etcd_servers: tuple[str, ...] = ()
    api_servers: tuple[str, ...] = ()
    cluster_token: str = ""


class Join(OfCluster):
    cluster_token: str
    #: Changes with a renewal. A kubelet could not renew its own certificates while the API's were expired.
    certificates: str
    target: Target
    version: str
    digests: dict[str, str]
    disk_id: str
    addresses: list[str]
    labels: dict[str, str]
    taints: tuple[dict[str, str], ...] = ()
    pool_files: str | None = None
    provider_id: str | None = None
    network: Network = None
    #: By checkpoint file of the kubelet, the digest of the settings that it is written under.
    checkpoints: dict[str, str] = {}
    #: In a pool's stack: the group that ties its token to the pool.
    token_groups: tuple[str, ...] = ()


class Leave(OfCluster):
    target: Target
    role: str
    runs_etcd: bool
    address: str
    disk_id: str
    drain_seconds: int

    @property
    def endpoint(self) -> Endpoint:
        controller = self.role == "control-plane"
        return Endpoint(target=self.target, address=self.address, controller=controller, etcd=self.runs_etcd)


class Reboot(OfCluster):
    target: Target
    order: int
    version: str | None
    api_servers: list[str]


class SmokeTest(InCluster):
    #: A digest of all that runs, so that it runs again after any change.
    of: str
    #: How many steps each rotation has taken. This record is what lets one take its next.
    rotation: dict[str, int]
    etcd: list[str]
    nodes: list[str]
    controllers: list[str]
    image: str
    domain: str
    #: The last two are of clusters that are not tested for it.
    policy: Literal["required", "probed", "left-to-add-on", "ignored"]
    endpoint: str
    ca: str
    reboots: dict[str, int] = {}
    #: The user's, one of which may be what enforces policies.
    charts: tuple[str, ...] = ()
    network: Network = None
    #: Services lead to their pods until Kubernetes finds these nodes dead too.
    unreachable: tuple[str, ...] = ()
    #: In a pool's stack: the pool, whose nodes and namespace the test keeps to.
    pool: str = ""


class AddonRemoval(OfCluster):
    attempt: int
    #: The digest of the arguments that the add-on's step is about to run with.
    of: str
    release: str = ""
    namespace: str = ""
    wait_seconds: int = 0


class Leftover(Record):
    id: str
    what: str


class Leftovers(OfCluster):
    delete: list[Leftover]
    site: str | None = None
    project: InProject | None = None


class Sweep(InProject, kw_only=True):
    scope: Literal["all", "attached", "balancer"]
    #: The cloud's settings that cannot change under existing machines.
    immutable: dict[str, str] = {}
    load_balancer: str | None = None
    #: What the cluster file said when that was made.
    octavia: dict[str, str | None] | None = None


class RemovedHost(Record):
    target: Target
    #: None if first contact is not in the state.
    disk_id: str | None = None
    controller: bool | None = None
    etcd: bool | None = None
    #: Why it was not cleaned.
    reason: str = ""

    def is_same(self, other: "RemovedHost") -> bool:
        one, two = self.target, other.target
        return (one["name"], one["host"], one["host_key"]) == (two["name"], two["host"], two["host_key"])


class RemovedHosts(Record):
    cluster_id: str = ""
    attempt: int = 0
    leaving: tuple[RemovedHost, ...] = ()
    retried: tuple[RemovedHost, ...] = ()
    arriving: tuple[Target, ...] = ()
    #: The disk ids of those that this run, or one that failed, set out to replace.
    replaced: tuple[str, ...] = ()


class NotCleaned(Record):
    attempt: int
    not_cleaned: list[RemovedHost]


class StoredState(InCluster):
    stack: str
    #: These run it again when the bucket, a key, the passphrase or the release of Kubernetes changes.
    place: list[str | None]
    rotation: dict[str, int]
    secrets_provider: str
    version: str = ""
