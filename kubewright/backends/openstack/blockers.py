"""What others put on a cluster's network. The provider would wait ten minutes for each, and then not name it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from openstack.connection import Connection
from openstack.exceptions import ForbiddenException, NotFoundException

from kubewright.backends.openstack import lookups
from kubewright.backends.openstack.connection import asking
from kubewright.base.errors import Failure
from kubewright.state.cloud import Thing

#: Neutron deletes these with their network.
NEUTRONS_OWN = ("network:dhcp", "network:distributed", "network:router_centralized_snat")
#: Octavia's ports go with their load balancers, which are judged instead.
OCTAVIAS_OWN = ("octavia-lb-", "ovn-lb-")


def refuse(cloud: Connection, ours: Sequence[Thing], services: Collection[str]) -> None:
    """`services` are the ids of the load balancers that the cluster created."""
    with asking("look for what blocks this destroy"):
        found = list(dict.fromkeys(_blockers(cloud, ours, {*(thing.id for thing in ours), *services})))
    if found:
        lines = "".join(f"\n  {blocker}" for blocker in found)
        raise Failure(f"these are not the cluster's, and would block its removal; move or delete them first:{lines}")


def _blockers(cloud: Connection, ours: Sequence[Thing], known: set[str]) -> Iterator[str]:
    def names(kind: str) -> dict[str, str]:
        return {thing.id: thing.name for thing in ours if thing.kind == kind}

    neutron, networks, groups = cloud.network, names("network"), names("security_group")

    def foreign(**where: Any) -> Iterator[Any]:
        for port in neutron.ports(**where):
            automatic = port.device_owner in NEUTRONS_OWN or (port.name or "").startswith(OCTAVIAS_OWN)
            if not (automatic or port.id in known):
                yield port

    for balancer in lookups.balancers(cloud):
        if balancer.id not in known and balancer.vip_network_id in networks:
            network = networks[balancer.vip_network_id]
            yield f"the load balancer {balancer.name} ({balancer.id}) is on the network {network}"
        elif balancer.id in names("load_balancer"):
            for kind, parts in (("listener", balancer.listeners), ("pool", balancer.pools)):
                added = (part["id"] for part in parts if part["id"] not in known)
                yield from (f"the {kind} {part} is on the load balancer {balancer.name}" for part in added)
    for network, name in networks.items():
        yield from (f"{_holder(cloud, port)} is on the network {name}" for port in foreign(network_id=network))
    for port in foreign(project_id=cloud.current_project_id) if groups else ():
        used = (groups[group] for group in port.security_group_ids or () if group in groups)
        yield from (f"{_holder(cloud, port)} uses the security group {name}" for name in used)
    for router, name in names("router").items():
        interfaces = (port for port in foreign(device_id=router) if port.device_owner in lookups.ROUTER_PORTS)
        yield from (f"the subnet {port.fixed_ips[0]['subnet_id']} is on the router {name}" for port in interfaces)
        routes = neutron.get_router(router).routes or ()
        yield from (f"the route to {route['destination']} is on the router {name}" for route in routes)


def _holder(cloud: Connection, port: Any) -> str:
    if port.device_owner.startswith("compute:"):
        with suppress(NotFoundException, ForbiddenException):
            return f"the server {cloud.compute.get_server(port.device_id).name} ({port.device_id})"
    if port.device_owner in lookups.ROUTER_PORTS:
        return f"the router {port.device_id}"
    return f"the port {port.name} ({port.id})" if port.name else f"the port {port.id}"
