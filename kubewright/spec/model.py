"""The cluster file as typed, frozen values."""

from __future__ import annotations

from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

Role = Literal["control-plane", "worker", "etcd"]
ImageFormat = Literal["cloud-init", "ignition"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Kubernetes(Section):
    version: str = "1.34.3"
    cluster_domain: str = "cluster.local"
    proxy_mode: Literal["nftables", "iptables"] = "nftables"
    api_server_flags: dict[str, str] = {}
    controller_manager_flags: dict[str, str] = {}
    scheduler_flags: dict[str, str] = {}
    kubelet: dict[str, JsonValue] = {}


class Network(Section):
    nodes: IPv4Network | None = None
    pods: IPv4Network = IPv4Network("10.244.0.0/16")
    services: IPv4Network = IPv4Network("10.96.0.0/16")
    dns_servers: tuple[IPv4Address, ...] = ()
    time_servers: tuple[str, ...] = ()


class Api(Section):
    dns_name: str | None = None
    extra_sans: tuple[str, ...] = ()


class Certificates(Section):
    lifetime_hours: int = 8760


class Octavia(Section):
    provider: str | None = None
    flavor: str | None = None
    availability_zone: str | None = None


class CloudBastion(Section):
    flavor: str | None = None
    image: str | None = None


class OpenStack(Section):
    cloud: str | None = None
    region: str | None = None
    external_network: str | None = None
    network: str | None = None
    subnet: str | None = None
    router: str | None = None
    image: str | None = None
    image_format: ImageFormat | None = None
    login_user: str | None = None
    api_endpoint: Literal["octavia", "vip", "direct"] = "octavia"
    access: Literal["bastion", "floating-ips", "routed"] = "bastion"
    bastion: CloudBastion = CloudBastion()
    octavia: Octavia = Octavia()
    ssh_cidrs: tuple[IPv4Network, ...] = (IPv4Network("0.0.0.0/0"),)
    api_cidrs: tuple[IPv4Network, ...] = (IPv4Network("0.0.0.0/0"),)
    anti_affinity: Literal["soft", "hard", "none"] = "soft"


class Host(Section):
    address: str
    internal_address: IPv4Address | None = None
    port: int | None = None
    user: str | None = None
    host_key: str | None = None


class Ssh(Section):
    user: str = "root"
    port: int = 22
    key_file: Path | None = None
    known_hosts: Path | None = None
    bastion: Host | None = None
    vip: IPv4Address | None = None


class Local(Section):
    internet: bool = True


class Taint(Section):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class BootVolume(Section):
    size: int
    type: str | None = None


class SecurityRule(Section):
    protocol: Literal["tcp", "udp", "icmp"] = "tcp"
    ports: str | None = None
    cidr: IPv4Network


class PoolFile(Section):
    path: str
    content: str | None = None
    source: Path | None = None
    mode: str = "0644"
    secret: bool = False


class Pool(Section):
    role: Role
    count: int | None = None
    nodes: tuple[str, ...] | None = None
    hosts: dict[str, Host] | None = None
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    schedulable: bool = False
    max_unavailable: int = 1
    kubelet: dict[str, JsonValue] = {}
    files: tuple[PoolFile, ...] = ()
    before_join: str | None = None
    flavor: str | None = None
    image: str | None = None
    image_format: ImageFormat | None = None
    login_user: str | None = None
    zones: tuple[str, ...] = ()
    boot_volume: BootVolume | None = None
    security_groups: tuple[str, ...] = ()
    security_rules: tuple[SecurityRule, ...] = ()


class Artifacts(Section):
    mirror: str | None = None
    bundle: Path | None = None
    images: tuple[str, ...] = ()


class Registry(Section):
    mirrors: tuple[str, ...] = ()
    username: str | None = None
    password_env: str | None = None


class Proxy(Section):
    http: str | None = None
    https: str | None = None
    no_proxy: tuple[str, ...] = ()


class Node(Section):
    """One machine of the cluster, with its name decided."""

    name: str
    pool: str
    key: str
    role: Role
    runs_etcd: bool
    labels: dict[str, str]
    taints: tuple[Taint, ...]


class Spec(Section):
    name: str
    kubernetes: Kubernetes = Kubernetes()
    network: Network = Network()
    api: Api = Api()
    certificates: Certificates = Certificates()
    authorized_keys: tuple[str, ...] = ()
    openstack: OpenStack | None = None
    ssh: Ssh | None = None
    local: Local | None = None
    pools: dict[str, Pool]
    artifacts: Artifacts = Artifacts()
    registries: dict[str, Registry] = {}
    trusted_cas: tuple[Path, ...] = ()
    proxy: Proxy | None = None
    nodes: tuple[Node, ...] = ()

    @property
    def controllers(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.role == "control-plane")

    @property
    def etcd_members(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.runs_etcd)
