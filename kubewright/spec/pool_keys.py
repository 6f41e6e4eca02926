"""The cluster file's keys under `pools`, and the nodes that they stand for."""

from ipaddress import IPv4Address
from typing import Annotated, Literal

from kubewright.spec import values
from kubewright.spec.constraints import Between, Check, Text
from kubewright.spec.limits import MAX_NODES
from kubewright.spec.maintenance import Heal
from kubewright.spec.openstack_keys import AddressPairs, ImageFormat, PoolNetwork, SecurityRule, Volume
from kubewright.spec.section import (
    ContainerdDropIn,
    ExistingFile,
    KubeletSettings,
    Name,
    Port,
    PublicKey,
    Section,
    User,
    entry,
)

Role = Literal["control-plane", "worker", "etcd"]
LabelKey = Annotated[str, Check(values.label_key)]
LabelValue = Annotated[str, Text("line"), Check(values.label_value)]


class Host(Section):
    address: Annotated[str, Check(values.host_address)] = entry(
        "What you would give to `ssh`: an IPv4 address, a name or an alias."
    )
    internal_address: IPv4Address | None = entry("The address that other nodes use, if not `address`.", default=None)
    port: Port | None = entry("The SSH port, if not `ssh.port`.", default=None)
    user: User | None = entry("The SSH user, if not `ssh.user`.", default=None)
    host_key: PublicKey | None = entry(
        "The host's public key, as `ssh-ed25519 AAAA...`. Without it, `known_hosts` has it.", default=None
    )
    node_name: Annotated[str, Check(values.node_name)] | None = entry(
        "The name that its Node had before it was adopted, and keeps. By default, `<name>-<pool>-<key>`.", default=None
    )


class Taint(Section):
    key: LabelKey = entry("The taint's key.")
    value: LabelValue = entry("The taint's value.", default="")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = entry(
        "What happens to pods that do not tolerate it.", default="NoSchedule"
    )


class PoolFile(Section):
    path: Annotated[str, Check(values.node_path)] = entry(
        f"An absolute path on the node, outside {', '.join(values.OWN_FOLDERS)}."
    )
    content: Annotated[str, Text("verbatim")] | None = entry("The file's text.", default=None)
    source: ExistingFile | None = entry("A text or binary file to copy, instead.", default=None)
    mode: Annotated[str, Text("octal"), Check(values.mode)] | None = entry(
        "In octal. By default 0644, or 0600 if secret.", default=None
    )
    secret: bool = entry("Keeps the content out of diffs, logs and clear state.", default=False)
    restart: tuple[Annotated[str, Check(values.unit)], ...] = entry(
        "systemd units to restart when the file changes, in the node's turn.", default=()
    )


class Pool(Section):
    role: Role = entry("Without an `etcd` pool, etcd runs on the control plane. It has 1, 3 or 5 members.")
    count: Annotated[int, Between(0, MAX_NODES)] | None = entry(
        "So many nodes, with the keys 1, 2, 3 and so on. Workers may have 0.", default=None
    )
    nodes: tuple[Name, ...] | None = entry(
        "The nodes' keys, instead of `count`, so that any one can be removed.", default=None
    )
    hosts: dict[Name, Host] | None = entry("Each node's key, with its host or its address.", default=None)
    labels: dict[LabelKey, LabelValue] = entry(
        "Node labels, beside `kubewright.io/pool` and `node-role.kubernetes.io/<role>`.", default={}
    )
    taints: tuple[Taint, ...] = entry("Node taints, as mappings or as `key=value:Effect`.", default=())
    node_labels: dict[Name, dict[LabelKey, LabelValue]] = entry(
        "By node key: labels of that node alone, over `labels`.", default={}
    )
    node_taints: dict[Name, tuple[Taint, ...]] = entry(
        "By node key: taints of that node alone, over `taints`.", default={}
    )
    schedulable: bool = entry(
        "Lets ordinary pods run on controllers. They always may when there is no worker and no pool stack.",
        default=False,
    )
    max_unavailable: Annotated[int | str, Check(values.count_or_percentage)] = entry(
        "How many of these workers a change may disrupt at once: a number, or a share such as `25%`, which is rounded"
        " down to no less than 1.",
        default=1,
        minimum=1,
        maximum=MAX_NODES,
        pattern="^[0-9]+( ?%)?$",
    )
    drain_seconds: Annotated[int, Between(1, 86400)] = entry(
        "How long a node's pods get to leave before the change stops, or longer while they keep leaving.", default=300
    )
    boot_seconds: Annotated[int, Between(1, 7200)] | None = entry(
        "How long a new machine gets to answer SSH: 600 on OpenStack and as a local virtual machine, 120 as a"
        " container. It gets longer while its console shows that it is still booting.",
        default=None,
    )
    reboot: Annotated[int, Between(0, 1000000)] = entry(
        "A counter. Raising it drains and reboots these nodes, in turn.", default=0
    )
    replace: dict[Name, Annotated[int, Between(0, 1000000)]] = entry(
        "A counter by node key. Changing one gives that node a new machine, or on `ssh` installs it anew.", default={}
    )
    heal: Heal | None = entry(
        "Lets `kubewright reconcile` repair, restart and replace these nodes. `{}` is enough.", default=None
    )
    kubelet: KubeletSettings = entry("KubeletConfiguration fields, over `kubernetes.kubelet`.", default={})
    containerd: dict[Name, ContainerdDropIn] = entry(
        "Drop-ins for containerd, read after the cluster's. One replaces the cluster's of the same name.", default={}
    )
    files: tuple[PoolFile, ...] = entry("Files to put on each node.", default=())
    before_join: Annotated[str, Text("verbatim"), Check(values.script)] | None = entry(
        "The text of a script that runs as root before a node joins.", default=None
    )
    flavor: str | None = entry("The servers' flavor, by name or id. Needed.", default=None)
    image: str | None = entry(
        "On OpenStack a name or id, if not `openstack.image`. On `local`, `debian-13` (the default),"
        " `debian-12` or the absolute path of a root directory.",
        default=None,
    )
    image_format: ImageFormat | None = entry("How the pool's image reads user data.", default=None)
    login_user: User | None = entry("The SSH user of the pool's image.", default=None)
    zones: tuple[str, ...] = entry("Availability zones to spread the nodes over.", default=())
    boot_volume: Volume | None = entry("Boots from a volume, not the flavor's disk.", default=None)
    security_groups: tuple[str, ...] = entry("Existing groups to add, by name or id.", default=())
    security_rules: tuple[SecurityRule, ...] = entry("More traffic to let in.", default=())
    volumes: dict[Literal["etcd", "containerd"], Volume] = entry(
        "Volumes of their own for these programs' data. They go with the server.", default={}
    )
    address_pairs: AddressPairs = entry("More addresses that the nodes' ports may use, as for MetalLB.", default=())
    networks: tuple[PoolNetwork, ...] = entry("More networks, for a port on each.", default=())
    metadata: dict[Annotated[str, Check(values.metadata_key)], Annotated[str, Check(values.metadata_value)]] = entry(
        "The servers' metadata, beside kubewright's own.", default={}
    )
    tags: tuple[Annotated[str, Check(values.server_tag)], ...] = entry("The servers' tags.", default=())
    addresses: dict[Name, IPv4Address] = entry("Fixed addresses, by node key. Each is chosen once.", default={})
    extra_addresses: dict[Name, tuple[IPv4Address, ...]] = entry(
        "By node key: more addresses that its kubelet's certificate may name, such as a floating IP of your own.",
        default={},
    )


class Node(Section):
    """One machine of the cluster, with its name decided."""

    name: str
    pool: str
    key: str
    role: Role
    runs_etcd: bool
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    generation: int
