"""The networks that a cluster stands on: which existing ones the file means, and whether they will do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from kubewright.base.choice import exactly_one
from kubewright.base.errors import Failure
from kubewright.spec.model import Spec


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

    def lasting(self) -> dict[str, str]:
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


def choose_subnet(spec: Spec, network: Network | None, subnets: Sequence[Subnet]) -> Subnet:
    assert spec.openstack
    subnets = [subnet for subnet in subnets if not network or subnet.network_id == network.id]
    if spec.openstack.subnet:
        found = [exactly_one("openstack.subnet", "IPv4 subnet", spec.openstack.subnet, subnets)]
    else:
        found = [subnet for subnet in subnets if subnet.cidr == spec.network.nodes] or subnets
    if not found:
        raise Failure(f"openstack.network: {spec.openstack.network!r} has no IPv4 subnet; add one, or remove this key")
    if len(found) > 1:
        listed = ", ".join(f"{subnet.name or subnet.id} ({subnet.cidr})" for subnet in found)
        raise Failure(f"openstack.subnet: is needed, as the network has several; use one of: {listed}")
    if spec.network.nodes not in (None, found[0].cidr):
        raise Failure(f"network.nodes: is {spec.network.nodes}, and the existing subnet is {found[0].cidr}; remove it")
    return found[0]


def unreachable(spec: Spec, site: Site, attached: Sequence[str] | None) -> Iterator[str]:
    """`attached` are the ids of an existing subnet's routers, or None if this project cannot see them."""
    assert spec.openstack
    floating, router = spec.openstack.access != "routed", site.router
    if not (site.subnet or router or site.external):
        yield (
            "openstack.access: `routed` needs a route to the nodes, and a new network has none;"
            " set `router`, `subnet` or `external_network`"
        )
    if floating and router and site.external and router.gateway != site.external.id:
        yield (
            f"openstack.router: {router.name!r} has no gateway on {site.external.name!r}, so floating IPs cannot work;"
            " give it one, or use another router"
        )
    if site.subnet and attached is not None:
        subnet = site.subnet.name or site.subnet.id
        if router and router.id not in attached:
            yield f"openstack.router: {router.name!r} is not on the subnet {subnet!r}; add the subnet to it"
        elif floating and not attached:
            yield (
                f"openstack.subnet: {subnet!r} is on no router, so floating IPs cannot work;"
                " use `openstack router add subnet`, or set `access: routed`"
            )


def overlaps(spec: Spec, site: Site, endpoints: Mapping[IPv4Address, str]) -> Iterator[str]:
    """`endpoints` are the addresses of the cloud's APIs, each with its service."""
    used = {IPv4Network(address): f"the cloud's {service} endpoint" for address, service in endpoints.items()}
    ranges = {"pods": spec.network.pods, "services": spec.network.services}
    if site.subnet:
        used |= {IPv4Network(address): "the subnet's resolver" for address in site.subnet.resolvers}
        used[site.cidr] = "the nodes' subnet"
    else:
        ranges["nodes"] = site.cidr
    for name, ours in ranges.items():
        if hit := [
            f"{what} {str(theirs).removesuffix('/32')}" for theirs, what in used.items() if ours.overlaps(theirs)
        ]:
            yield f"network.{name}: {ours} overlaps {' and '.join(hit)}; choose another range"


def moves(before: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for key, value in now.items():
        if before.get(key, value) != value:
            yield (
                f"{key}: cannot change from {before[key]} to {value} under existing machines;"
                " set it back, or build a new stack"
            )
