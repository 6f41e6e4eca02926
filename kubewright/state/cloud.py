"""What an OpenStack project answers, as plain values."""

from collections.abc import Mapping, Sequence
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


@dataclass(frozen=True)
class Subnet:
    id: str
    name: str
    network_id: str
    cidr: IPv4Network
    resolvers: tuple[IPv4Address, ...] = ()
    project_id: str = ""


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
