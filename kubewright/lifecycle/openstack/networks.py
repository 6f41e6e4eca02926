"""The networks that a cluster uses: whether they will do."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network

from kubewright.spec.model import Spec
from kubewright.state.cloud import Site


def lacking(spec: Spec, lacks: Collection[str]) -> Iterator[str]:
    """What the file asks for, and a Neutron without these extensions cannot do."""
    cloud = spec.openstack
    assert cloud
    if "router" in lacks and (
        cloud.access != "routed" or cloud.external_network or not (cloud.network or cloud.subnet)
    ):
        yield (
            "openstack.access: this cloud has no routers or floating IPs; set `access: routed`, name a shared"
            " `network` that you can reach, and remove `external_network`"
        )
    if "security-group" in lacks and cloud.port_security:
        yield "openstack.port_security: this cloud has no security groups; set it to false"
    if "port-security" in lacks and "security-group" not in lacks and any(map(spec.lacks_security_groups, spec.pools)):
        yield "port_security: this cloud cannot switch it off; remove each `port_security: false`"
    if "allowed-address-pairs" in lacks:
        if cloud.api_endpoint == "vip":
            yield "openstack.api_endpoint: this cloud has no address pairs, which `vip` needs; use octavia or direct"
        for name, pool in spec.pools.items():
            if pool.address_pairs or any(each.address_pairs for each in pool.networks):
                yield f"pools.{name}: this cloud has no address pairs; remove `address_pairs`"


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
