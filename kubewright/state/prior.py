"""What a stack's state has recorded of one cluster. It is a claim about the world, and may be old or wrong."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from kubewright.base.endpoints import Endpoint, Login, Target
from kubewright.base.errors import Failure
from kubewright.base.workspace import digest
from kubewright.state import adoption, migrations, records
from kubewright.state.arguments import BY_LINE
from kubewright.state.pool_stacks import Joined, Published
from kubewright.state.reconciler import Reconciled
from kubewright.state.records import Activation, HostFacts, RemovedHost
from kubewright.state.servers import ServerRecord
from kubewright.state.stored import Stored

T = TypeVar("T")
REMOTE, CLUSTER = "command:remote:Command", "kubewright:index:Cluster"
NODE_POOL = "kubewright:index:NodePool"
#: The components that have nodes.
COMPONENTS = (CLUSTER, NODE_POOL)
NODE_STEPS = ("machine", "server", "contact", "files", "keys", "etcd", "control-plane", "join", "leave", "reboot")
#: By key under `rotation`: the name of its resource, before the generation.
GENERATIONS = {
    "root_ca": "root-ca",
    "kubernetes_ca": "kubernetes-ca",
    "etcd_ca": "etcd-ca",
    "front_proxy_ca": "front-proxy-ca",
    "service_account_key": "service-account",
    "encryption_key": "encryption",
}


@dataclass
class NodeState:
    """Of a node, or of the bastion. What is None has not succeeded yet."""

    machine_id: str | None = None
    local: records.LocalMachine | None = None
    host: records.ExistingHost | None = None
    server: ServerRecord | None = None
    first_host_key: str | None = None
    contact: records.Contact | None = None
    #: Halfway through a replacement, this is still the machine before.
    contacted_id: str | None = None
    facts: HostFacts | None = None
    setup: records.HostSetup | None = None
    #: The staged payloads, by `files` and `keys`.
    staged: dict[str, str] = field(default_factory=dict)
    #: By group, for `etcd` and `control-plane`.
    activations: dict[str, Activation] = field(default_factory=dict)
    join: records.Join | None = None
    leave: records.Leave | None = None
    reboot: records.Reboot | None = None

    @property
    def active(self) -> dict[str, dict[str, str]]:
        """By group, the digests that were last activated."""
        digests = {group: each.digests for group, each in self.activations.items()}
        return digests | ({"node": self.join.digests} if self.join else {})

    @property
    def target(self) -> Target | None:
        """With the permanent host key."""
        return self.contact.permanent(self.facts) if self.contact and self.facts else None

    @property
    def pool(self) -> str:
        """From its contact on. The bastion has none."""
        return (
            self.contact.setup.removeprefix("bastion").removeprefix("pool/").removesuffix("/setup")
            if self.contact
            else ""
        )

    @property
    def is_worker(self) -> bool:
        return bool(self.setup and self.setup.kubelet and not self.setup.controller)

    @property
    def endpoint(self) -> Endpoint | None:
        """From its contact on, and so before it serves."""
        if not (self.contact and self.setup and self.target):
            return None
        return self.setup.endpoint(self.target, self.contact.address)


@dataclass
class AddonState:
    removal: records.AddonRemoval | None = None
    #: That of its own step, if that has ever succeeded.
    attempt: int | None = None
    #: Whether the last change that began also ended.
    finished: bool = False
    #: The labels of its objects. None if only the live release knows them.
    objects: list[str] | None = None
    #: Of the manifests' objects, as they were last applied.
    text: str = ""


@dataclass
class PriorState:
    """Read by the program, its secrets are in clear: pass none on as it is."""

    cluster_id: str | None = None
    nodes: dict[str, NodeState] = field(default_factory=dict)
    #: The payloads that pools share, by digest.
    pool_files: dict[str, str] = field(default_factory=dict)
    bootstrap: records.EtcdBootstrap | None = None
    #: Whether the cluster has had an API since it was built.
    api_served: bool = False
    smoke_test: records.SmokeTest | None = None
    #: The API's URL and its CAs: those of the last smoke test, and before the first those that the run has made.
    api: tuple[str, str] | None = None
    #: The cluster file, as `spec.record` has it, of the last run that finished.
    settings: dict[str, Any] = field(default_factory=dict)
    chained: bool = True
    #: That of Kubernetes in the last run that began.
    last_version: str = ""
    #: The last that began, whether the nodes have taken its serial, and whether they know of its end.
    update: records.Update = field(default_factory=records.Update)
    update_claimed: bool = False
    update_confirmed: bool = False
    #: The release of Kubernetes and the rotations' positions of the last that the nodes have taken.
    claimed: tuple[str, dict[str, int]] | None = None
    #: Of the last that finished.
    update_end: records.UpdateEnd | None = None
    reconciled: Reconciled | None = None
    addons: dict[str, AddonState] = field(default_factory=dict)
    leftovers: records.Leftovers | None = None
    expires: datetime.datetime | None = None
    #: The ids of the steps that save a last backup, by name.
    last_backups: dict[str, str] = field(default_factory=dict)
    stored_state: records.StoredState | None = None
    #: The secrets provider under which that step stored the keys.
    stored_under: str = ""

    #: By name, what was published for each, and those of them whose kubeconfig may be handed out.
    pool_stacks: dict[str, Published] = field(default_factory=dict)
    pool_kubeconfigs: dict[str, str] = field(default_factory=dict)
    #: In a pool's stack: what the cluster had published in the last run that began, and the way to its API.
    published: Published | None = None
    kubeconfig: str | None = None

    login: Login = field(default_factory=dict)
    first_login_key: str | None = None
    #: The outputs of keys, requests and certificates, by resource.
    tls: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The generation of the key that every Secret was last written with.
    encrypted_with: int = 1

    #: Of a cluster that was taken over from kubeadm, and whether it can still be handed back.
    imported: adoption.Import | None = None
    adopting: bool = False

    removed_hosts: records.RemovedHosts = field(default_factory=records.RemovedHosts)
    waiting_hosts: list[RemovedHost] = field(default_factory=list)

    #: The id of each OpenStack resource, and the secret of each credential, by name.
    cloud_ids: dict[str, str] = field(default_factory=dict)
    credentials: dict[str, str] = field(default_factory=dict)
    cloud_settings: dict[str, str] = field(default_factory=dict)
    octavia: dict[str, str | None] | None = None
    cloud_ca: str = ""
    #: Where the binaries come from, as the last run that began has recorded it.
    sources: dict[str, Any] = field(default_factory=dict)
    remote_steps: set[str] = field(default_factory=set)
    #: By machine.
    port_addresses: dict[str, list[str]] = field(default_factory=dict)

    aliases: dict[str, str] = field(default_factory=dict)
    keys_in_clear: set[str] = field(default_factory=set)
    #: Steps whose `update` is only what Pulumi would run without one.
    explicit_updates: set[str] = field(default_factory=set)
    #: By step: arguments that an earlier release stored on one line, and that today get a line for each value.
    on_one_line: dict[str, str | None] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        if self.published:
            return f"{self.published.name}-{self.published.pool}"
        return self.bootstrap.settings["name"] if self.bootstrap else self.settings.get("name")

    @property
    def own_pool(self) -> str:
        """That of a pool's stack. A cluster's stack has none."""
        return self.published.pool if self.published else ""

    @property
    def update_finished(self) -> bool:
        """Whether the last that began has ended, and the nodes know of it."""
        return bool(self.update_end and self.update.finished and self.update_confirmed)

    @property
    def left_as_they_were(self) -> tuple[str, ...]:
        """The nodes that the last update that ended could not reach."""
        return self.update_end.unreachable if self.update_end else ()

    @property
    def orders(self) -> int:
        """How many the reconciler has given."""
        return self.reconciled.orders if self.reconciled else 0

    @property
    def running_versions(self) -> set[str]:
        """Those of Kubernetes in every node's last good step."""
        steps = (step for node in self.nodes.values() for step in (node.join, node.activations.get("control-plane")))
        return {step.version for step in steps if step}

    def version(self) -> str | None:
        """The release that a cluster file with none keeps. In an upgrade that is half done, the newer."""
        if self.running_versions:
            return max(self.running_versions, key=lambda version: [*map(int, version.split("."))])
        return self.last_version or (migrations.DEFAULT_VERSION if self.bootstrap else None)

    @property
    def secret(self) -> str:
        """The private key that lives as long as the cluster."""
        return str(self.tls.get("identity", {}).get("privateKeyPem", ""))

    @property
    def leaves(self) -> dict[str, records.Leave]:
        return {name: node.leave for name, node in self.nodes.items() if node.leave}

    @property
    def etcd_members(self) -> list[str]:
        return [name for name, node in self.nodes.items() if "etcd" in node.activations]

    @property
    def controllers_and_members(self) -> list[str]:
        """From their contact on, and so before they serve."""
        return [name for name, node in self.nodes.items() if node.endpoint]

    @property
    def disk_ids(self) -> dict[str, str]:
        return {name: node.facts.disk_id for name, node in self.nodes.items() if node.facts}

    @property
    def servers(self) -> dict[str, ServerRecord]:
        return {name: node.server for name, node in self.nodes.items() if node.server}

    @property
    def has_ports(self) -> bool:
        return any(name.endswith("/port") for name in self.cloud_ids)

    @property
    def endpoints(self) -> list[Endpoint]:
        return [leave.endpoint for leave in self.leaves.values() if leave.role != "worker"]

    def generations(self, key: str) -> set[int]:
        """Of a key under `rotation`."""
        made = {int(found[1]) for name in self.tls if (found := re.fullmatch(rf"{GENERATIONS[key]}-(\d+)", name))}
        # The record of the import stays, so its keys are there until the next generation has gone too.
        has_imported = self.imported and key != "root_ca" and (not made or adoption.GENERATION + 1 in made)
        return made | {adoption.GENERATION} if has_imported else made

    @property
    def machine_ids(self) -> dict[str, str]:
        return {name: node.machine_id for name, node in self.nodes.items() if node.machine_id}

    @property
    def admitted_hosts(self) -> dict[str, RemovedHost]:
        """Every existing host that has a `machine`, as it would be recorded if it left."""
        hosts = {}
        for name, node in self.nodes.items():
            if node.host and node.facts and node.setup and node.contacted_id == node.machine_id:
                hosts[name] = RemovedHost(node.host.target, node.facts.disk_id, node.setup.controller, node.setup.etcd)
            elif node.host:
                host = RemovedHost(node.host.target)
                host = next(filter(host.is_same, self.removed_hosts.leaving), host)
                reason = "a run stopped before it was set up or cleaned"
                hosts[name] = msgspec.structs.replace(host, disk_id=None, reason=reason)
        return hosts

    @property
    def hosts_not_cleaned(self) -> list[RemovedHost]:
        """The recorded ones, and those that a failed run has left with nothing but their `machine`."""
        bare = (host for host in self.admitted_hosts.values() if host.disk_id is None)
        return self.waiting_hosts + [host for host in bare if not any(map(host.is_same, self.waiting_hosts))]


def cluster_id_of(fingerprint: str) -> str:
    return fingerprint.replace(":", "")[:16]


def read(resources: Mapping[str, Mapping[str, Any]], cluster: str) -> PriorState:
    """`resources` are all of a stack's, by URN. `cluster` is the name of a `Cluster` or a `NodePool` among them."""
    own = {
        name.removeprefix(f"{cluster}/"): Stored(urn, each["type"], each.get("outputs") or {})
        # While a run moves a step from a remote Command to a local one, the state has both.
        for urn, each in sorted(resources.items(), key=lambda item: item[1]["type"] != REMOTE)
        if (name := urn.rsplit("::", 1)[1]).startswith(f"{cluster}/")
        and each["type"].startswith(("command:", "tls:", "openstack:"))
    }
    if "lifecycle" in own and own["lifecycle"].arguments["format"] > records.FORMAT:
        raise Failure("a newer release of kubewright has changed this stack; upgrade kubewright, and try again")
    held, absent = migrations.migrate(own), Stored.of_step({})

    def typed(name: str, kind: type[T]) -> T | None:
        return held[name].typed(kind) if name in held else None

    prior = PriorState(
        cluster_id=cluster_id_of(held["identity"].outputs["publicKeyFingerprintMd5"]) if "identity" in held else None,
        bootstrap=typed("etcd-bootstrap", records.EtcdBootstrap),
        api_served="rbac" in held or "cluster" in held,
        smoke_test=typed("smoke-test", records.SmokeTest),
        settings=held.get("settings", absent).arguments,
        chained=held.get("lifecycle", absent).arguments.get("chained", True),
        last_version=held.get("lifecycle", absent).arguments.get("version", ""),
        reconciled=typed("reconcile", Reconciled),
        leftovers=typed("leftovers", records.Leftovers),
        stored_state=typed("stored-state", records.StoredState),
        stored_under=held.get("stored-state", absent).result.get("secrets_provider", ""),
        login=held.get("login", absent).secrets.get("login", {}),
        first_login_key=max(
            (name for name in held if name.startswith("first-login-key")), key=lambda it: (len(it), it), default=None
        ),
        encrypted_with=int(held.get("reencrypt", absent).arguments.get("key", "key1").removeprefix("key")),
        imported=typed(adoption.IMPORT, adoption.Import),
        adopting=adoption.IMPORT in held and adoption.END not in held,
        removed_hosts=typed("removed-hosts", records.RemovedHosts) or records.RemovedHosts(),
        waiting_hosts=msgspec.convert(
            held.get("removed-hosts", absent).result.get("not_cleaned", []), list[RemovedHost]
        ),
        cloud_settings=held.get("sweep/all", absent).arguments.get("immutable", {}),
        octavia=held.get("sweep/balancer", absent).arguments.get("octavia"),
        cloud_ca=held.get("cloud-config", absent).secrets.get("files", {}).get("ca.crt", ""),
        remote_steps={name for name, each in held.items() if each.type == REMOTE},
        aliases=migrations.aliases(own),
        keys_in_clear={name for name, each in held.items() if each.is_step and migrations.has_key_in_clear(each)},
    )
    prior.api = (prior.smoke_test.endpoint, prior.smoke_test.ca) if prior.smoke_test else _api(resources, cluster)
    if joined := typed("cluster", Joined):
        prior.published, prior.kubeconfig = joined.published, held["cluster"].secrets.get("kubeconfig")
    if begin := typed("update/begin", records.Update):
        claimed, ended, confirmed = (
            held.get(f"update/{step}", absent).arguments.get("run") == begin.run for step in ("claim", "end", "confirm")
        )
        prior.update, prior.update_end = (
            records.Update(begin.serial, begin.run, ended),
            typed("update/end", records.UpdateEnd),
        )
        prior.update_claimed, prior.update_confirmed = claimed, confirmed
    if claim := held.get("update/claim"):
        prior.claimed = claim.arguments.get("version", ""), claim.arguments.get("rotation", {})
    if (lifetime := held.get("lifetime", absent)).arguments.get("ttl_seconds"):
        prior.expires = datetime.datetime.fromisoformat(lifetime.result["expires"])
    for name, each in held.items():
        first, _, rest = name.partition("/")
        if each.is_step and each.outputs.get("update") == without_update(each.outputs):
            prior.explicit_updates.add(name)
        if each.is_on_one_line and BY_LINE.fullmatch(name):
            prior.on_one_line[name] = each.arguments_text
        if each.type.startswith("tls:"):
            prior.tls[name] = each.outputs
        elif not each.is_step:
            prior.cloud_ids[name] = each.outputs["id"]
            if first == "credential":
                prior.credentials[name] = each.outputs.get("secret", "")
            elif rest == "port":
                prior.port_addresses[first] = each.outputs.get("allFixedIps") or []
            elif rest == "server":
                node = prior.nodes.setdefault(first, NodeState())
                node.server, node.machine_id = ServerRecord.of(each.outputs), each.outputs["id"]
        elif first == "addon":
            _read_addon(prior.addons.setdefault(rest.partition("/")[0], AddonState()), name, held)
        elif first == "pool-stack" and rest.endswith("/access"):
            published = msgspec.convert(each.arguments["published"], Published)
            prior.pool_stacks[published.pool] = published
            # Only once a destroy would ask about the pool.
            if prior.update_end and published.pool in prior.update_end.pool_stacks:
                prior.pool_kubeconfigs[published.pool] = each.secrets.get("files", {}).get("kubeconfig", "")
        elif first == "last-backup":
            prior.last_backups[name] = resources[each.urn].get("id", "")
        elif first == "pool" and rest.endswith("/files") and each.stdin:
            prior.pool_files[each.arguments["digest"]] = each.stdin
        elif first == "pool" and rest.endswith("/setup"):
            prior.sources = (each.arguments["binaries"] or {}).get("sources", {})
        elif rest in NODE_STEPS:
            _read_node_step(prior.nodes.setdefault(first, NodeState()), rest, each, held)
    for name, node in prior.nodes.items():
        node.first_host_key = node.first_host_key or migrations.first_host_key(name, held)
    return prior


def _api(resources: Mapping[str, Mapping[str, Any]], cluster: str) -> tuple[str, str] | None:
    for urn, each in resources.items():
        if (
            each["type"] == CLUSTER
            and urn.endswith(f"::{cluster}")
            and {"api_endpoint", "ca"} <= {*(each.get("outputs") or ())}
        ):
            return each["outputs"]["api_endpoint"], each["outputs"]["ca"]
    return None


def without_update(inputs: Mapping[str, Any]) -> Any:
    """A Command with no `update` runs its `create` again, or nothing."""
    return inputs.get("create") or ": nothing to run"


def _read_node_step(node: NodeState, kind: str, step: Stored, held: Mapping[str, Stored]) -> None:
    if kind == "machine" and "target" in step.arguments:
        node.host, node.machine_id = step.typed(records.ExistingHost), step.trigger
    elif kind == "machine":
        node.local, node.machine_id = step.typed(records.LocalMachine), step.result["id"]
    elif kind == "contact":
        node.contact, node.contacted_id = step.typed(records.Contact), step.trigger
        node.facts, setup = msgspec.convert(step.result, HostFacts), held[node.contact.setup].typed(records.HostSetup)
        # A run may have recorded the pool's next binaries, and ended before it sent them to this node.
        sent = not setup.binaries or node.contact.binaries in ("", setup.binaries.digest)
        node.setup = setup if sent else msgspec.structs.replace(setup, binaries=None)
        node.first_host_key = node.contact.target["host_key"]
    elif kind in ("files", "keys"):
        node.staged[kind] = step.stdin or ""
    elif kind in ("etcd", "control-plane"):
        node.activations[kind] = step.typed(Activation)
    elif kind == "join":
        node.join = step.typed(records.Join)
    elif kind == "leave":
        node.leave = step.typed(records.Leave)
    elif kind == "reboot":
        node.reboot = step.typed(records.Reboot)


def _read_addon(addon: AddonState, name: str, held: Mapping[str, Stored]) -> None:
    step, part = held[name], name.split("/")[2:]
    if part == ["removal"]:
        addon.removal = step.typed(records.AddonRemoval)
        if own := held.get(name.removesuffix("/removal")):
            same_secrets = {**own.secrets, "login": None} == {**step.secrets, "login": None}
            addon.finished = same_secrets and addon.removal.of == digest((own.arguments_text or "").encode())
    elif part == ["text"]:
        addon.text = step.stdin or ""
    elif not part:
        addon.attempt = step.arguments["attempt"]
    # The manifests' step and its records have labels among their arguments. Many objects that step only counts.
    if (labels := step.arguments.get("objects", step.result.get("objects"))) is not None:
        addon.objects = [*(addon.objects or ()), *(label for label in labels if " " in label)]
