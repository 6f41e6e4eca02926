"""What an OpenStack project answers, as plain values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from kubewright.state.servers import Server

#: In the order of deletion, under the names of their quotas where they have one.
BALANCER = ("monitor", "member", "pool", "listener", "load_balancer")
ATTACHED = ("floatingip", "instances", *BALANCER, "port", "interface")
KINDS = (
    *ATTACHED,
    "security_group_rule",
    "security_group",
    "server_groups",
    "router",
    "subnet",
    "network",
    "credential",
)
EXTENSIONS = ("router", "security-group", "port-security", "allowed-address-pairs")
#: As messages call them, where that is not the kind with spaces in it.
WORDS = {
    "floatingip": "floating IP",
    "instances": "server",
    "interface": "router interface",
    "server_groups": "server group",
}


@dataclass(frozen=True)
class Image:
    id: str
    name: str
    status: str = "active"
    distro: str = ""
    admin_user: str = ""
    architecture: str = ""
    #: In GiB.
    min_disk: int = 0
    #: In MiB.
    min_ram: int = 0


@dataclass(frozen=True)
class Flavor:
    id: str
    name: str
    cores: int
    #: In MiB.
    ram: int
    #: In GiB.
    disk: int


@dataclass(frozen=True)
class Network:
    id: str
    name: str
    port_security: bool = True
    #: By default, Neutron lets only a network's owner choose its ports' addresses, pairs and port security.
    foreign: bool = False


@dataclass(frozen=True)
class Subnet:
    id: str
    name: str
    network_id: str
    cidr: IPv4Network
    resolvers: tuple[IPv4Address, ...] = ()
    project_id: str = ""
    has_gateway: bool = False
    #: The first and last address of each range that Neutron hands out from.
    allocation_pools: tuple[tuple[IPv4Address, IPv4Address], ...] = ()


@dataclass(frozen=True)
class PoolSubnet:
    """An entry of a pool's `networks`, looked up."""

    network: Network
    subnet: Subnet
    #: What its ports are to have.
    port_security: bool

    @property
    def label(self) -> str:
        """Ports that differ in it are different ports."""
        return self.subnet.id[:13] + ("" if self.port_security else "-open")


@dataclass(frozen=True)
class FloatingIp:
    id: str
    #: Its address.
    name: str
    network_id: str
    #: The name of the port that has it, unless that is this cluster's.
    holder: str = ""


@dataclass(frozen=True)
class Router:
    id: str
    name: str
    #: The id of the external network that it leads to.
    gateway: str | None = None


@dataclass(frozen=True)
class Site:
    """What is None, other than `external`, the stack makes."""

    cidr: IPv4Network
    external: Network | None = None
    network: Network | None = None
    subnet: Subnet | None = None
    router: Router | None = None

    def immutable(self) -> dict[str, str]:
        """Changing one of these would take every server's port or address at once."""
        settings = {
            "openstack.subnet": self.subnet.id if self.subnet else "its own",
            "network.nodes": str(self.cidr),
        }
        if not self.subnet:
            settings["openstack.router"] = self.router.id if self.router else "its own"
        if self.external:
            settings["openstack.external_network"] = self.external.id
        return settings


@dataclass(frozen=True)
class Quota:
    #: Negative for none.
    limit: int
    used: int = 0


@dataclass(frozen=True)
class Entry:
    id: str
    name: str


@dataclass(frozen=True)
class Access:
    #: From the catalog, which is the same for every operator.
    auth_url: str
    region: str
    #: A private CA as PEM, or empty.
    ca: str
    has_octavia: bool
    #: For Services: the one that the file names, or else amphora if the cloud has it, as upstream's default is.
    octavia_provider: str | None
    #: For a credential that this run makes.
    roles: Sequence[str] = ()
    #: None where each claim takes its node's.
    volume_zone: str | None = None


@dataclass(frozen=True)
class Thing:
    kind: str
    id: str
    name: str = ""
    #: The device of a port or an interface, or the load balancer of a part of one.
    holder: str = ""
    #: A member's pool.
    pool: str = ""
    #: False where the cloud shows that it never served a node, as nothing is built on what the state never had.
    #: Also for a rule, a member, a monitor and a credential, which hold neither data nor an address.
    in_use: bool = False
    #: Whether it has `CONTACTED` or `USED`.
    tagged: bool = False
    #: A load balancer in `ERROR`, which takes no change but its deletion.
    broken: bool = False

    def __str__(self) -> str:
        kind = WORDS.get(self.kind, self.kind.replace("_", " "))
        return f"{kind} {self.name} ({self.id})" if self.name else f"{kind} {self.id}"


@dataclass(frozen=True)
class CloudFacts:
    """The cloud's answers. What is None or absent was not needed, or its look-up failed and is among `problems`."""

    project: str
    region: str = ""
    site: Site | None = None
    live: Sequence[Server] = ()
    #: By the name or id that the file gives.
    images: Mapping[str, Image] = field(default_factory=dict)
    flavors: Sequence[Flavor] | None = None
    zones: Sequence[str] | None = None
    volume_types: Sequence[Entry] | None = None
    security_groups: Sequence[Entry] | None = None
    balancer_flavor: str | None = None
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    #: The addresses of the cloud's APIs, each with its service.
    endpoints: Mapping[IPv4Address, str] = field(default_factory=dict)
    #: The ids of an existing subnet's routers, or None if this project cannot see them.
    routers: Sequence[str] | None = None
    warnings: Sequence[str] = ()
    #: The entry of clouds.yaml.
    cloud: str | None = None
    problems: Sequence[str] = ()
    access: Access | None = None
    #: All that carries the cluster's id.
    things: Sequence[Thing] | None = None
    #: Of the endpoints that this operator uses.
    interface: str = "public"
    #: Those of `EXTENSIONS` that Neutron lacks.
    lacks: Collection[str] = ()
    pool_subnets: Mapping[str, Sequence[PoolSubnet]] = field(default_factory=dict)
    api_floating_ip: FloatingIp | None = None
    #: The ports on the nodes' subnet, by address, if the file fixes any.
    taken: Mapping[str, Entry] = field(default_factory=dict)
    #: Servers that Nova can still restore, and that keep a port of the cluster until then.
    soft_deleted: Sequence[Entry] = ()
