"""The networks that a cluster uses: whether they will do."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network

from kubewright.spec.model import Spec
from kubewright.state.cloud import Site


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
