"""Finds and deletes what carries one cluster's id. An interrupted create leaves such things outside the state."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from keystoneauth1.exceptions import ClientException
from openstack.connection import Connection
from openstack.exceptions import ForbiddenException, NotFoundException

from kubewright.backends.openstack import lookups
from kubewright.backends.openstack.connection import asking
from kubewright.base.errors import Failure
from kubewright.base.tags import owner_tag
from kubewright.state.cloud import BALANCER, KINDS, Thing
from kubewright.state.servers import CLUSTER_ID, CONTACTED, Server

#: A floating IP's tag. It is set once the state has the floating IP, and before anything learns its address.
USED = "kubewright:used"
DEADLINE_SECONDS = 600


def find(cloud: Connection, cluster: str, cluster_id: str) -> list[Thing]:
    label, neutron = owner_tag(cluster_id), cloud.network

    def described(listing: Callable[..., Iterable[Any]]) -> list[Any]:
        return [each for each in lookups.listed(listing, description=label) if each.description == label]

    listings: dict[str, Callable[..., Iterable[Any]]] = {
        "floatingip": neutron.ips,
        "port": neutron.ports,
        "security_group_rule": neutron.security_group_rules,
        "security_group": neutron.security_groups,
        "router": neutron.routers,
        "network": neutron.networks,
    }
    with asking("list what belongs to this cluster"), ThreadPoolExecutor(8) as threads:
        asked = {kind: threads.submit(described, listing) for kind, listing in listings.items()}
        asked["server_groups"] = threads.submit(
            lambda: [each for each in cloud.compute.server_groups() if each.name.endswith(f" {label}")]
        )
        live = threads.submit(lookups.servers, cloud, cluster)
        jobs = [threads.submit(list, parts(cloud, label)) for parts in (_subnets, _balancers, _credentials)]
        servers = [each for each in live.result() if each.metadata.get(CLUSTER_ID) == cluster_id]
        found = judged(servers, {kind: job.result() for kind, job in asked.items()})
        return [*found, *(thing for job in jobs for thing in job.result())]


def judged(servers: Sequence[Server], listed: Mapping[str, Sequence[Any]]) -> Iterator[Thing]:
    """`listed` holds the SDK's objects, by kind."""
    joined = {each.id for each in servers if each.may_have_joined}
    untouched = {each.id for each in servers} - joined
    for server in servers:
        yield Thing(
            "instances", server.id, server.name, in_use=server.id in joined, tagged=CONTACTED in server.metadata
        )
    for group in listed["server_groups"]:
        yield Thing("server_groups", group.id, group.name, in_use=not joined.isdisjoint(group.member_ids or ()))

    ports = {port.id: port for port in listed["port"]}
    shared = {pair["ip_address"] for port in ports.values() for pair in port.allowed_address_pairs or ()}
    busy = {
        port.id
        for port in ports.values()
        if (port.device_id and port.device_id not in untouched)
        or any(each["ip_address"] in shared for each in port.fixed_ips)
    }
    yield from (
        Thing("port", port.id, port.name or "", port.device_id, in_use=port.id in busy) for port in ports.values()
    )
    applied = {group for port in busy for group in ports[port].security_group_ids or ()}
    yield from (
        Thing("security_group", each.id, each.name, in_use=each.id in applied) for each in listed["security_group"]
    )
    yield from (Thing("security_group_rule", each.id) for each in listed["security_group_rule"])
    yield from (Thing(kind, each.id, each.name, in_use=True) for kind in ("router", "network") for each in listed[kind])

    # The releases that tagged no server tagged no floating IP either. Theirs lead to such a server, or to the API.
    earlier = {each.id for each in servers if not each.tags_contact}
    for ip in listed["floatingip"]:
        port, tagged = ports.get(ip.port_id), USED in (ip.tags or ())
        device = port.device_id if port else ""
        to_api = not device and (port is None or port.id in busy)
        old = device in earlier or (to_api and bool(earlier))
        yield Thing("floatingip", ip.id, ip.floating_ip_address, in_use=tagged or old, tagged=tagged)


def _subnets(cloud: Connection, label: str) -> Iterator[Thing]:
    """A router's interface has no description. Ours is the one that holds our subnet's gateway address."""
    for subnet in cloud.network.subnets(description=label):
        if subnet.description == label:
            yield Thing("subnet", subnet.id, subnet.name, in_use=True)
            for port in cloud.network.ports(network_id=subnet.network_id):
                gateway = {"subnet_id": subnet.id, "ip_address": subnet.gateway_ip}
                if port.device_owner in lookups.ROUTER_PORTS and gateway in port.fixed_ips:
                    yield Thing("interface", port.id, holder=port.device_id, in_use=True)


def _balancers(cloud: Connection, label: str) -> Iterator[Thing]:
    for balancer in (each for each in lookups.balancers(cloud, description=label) if each.description == label):
        octavia = cloud.load_balancer
        broken = balancer.provisioning_status == "ERROR"
        yield Thing("load_balancer", balancer.id, balancer.name, in_use=bool(balancer.listeners), broken=broken)
        for listener in (octavia.get_listener(each["id"]) for each in balancer.listeners):
            if listener.description == label:
                yield Thing("listener", listener.id, listener.name, balancer.id, in_use=bool(listener.default_pool_id))
        for pool in (octavia.get_pool(each["id"]) for each in balancer.pools):
            if pool.description != label:
                continue
            yield Thing("pool", pool.id, pool.name, balancer.id, in_use=bool(pool.members))
            monitors = [octavia.get_health_monitor(pool.health_monitor_id)] if pool.health_monitor_id else []
            for kind, parts in (("monitor", monitors), ("member", list(octavia.members(pool.id)))):
                ours = (part for part in parts if (part.name or "").endswith(f" {label}"))
                yield from (Thing(kind, part.id, part.name, balancer.id, pool.id) for part in ours)


def _credentials(cloud: Connection, label: str) -> Iterator[Thing]:
    """This user's only: Keystone shows nobody else's. Some clouds show none."""
    keystone: Any = cloud.identity
    with suppress(ForbiddenException, NotFoundException, ClientException):
        found = keystone.application_credentials(cloud.current_user_id)
        yield from (Thing("credential", each.id, each.name) for each in found if each.description == label)


def tag_as_used(cloud: Connection, thing_id: str, is_server: bool) -> None:
    """For a server or a floating IP that is about to be used. A state that lacks it could not tell."""
    with asking(f"tag the {'server' if is_server else 'floating IP'} {thing_id} as used"):
        if is_server:
            cloud.compute.set_server_metadata(thing_id, **{CONTACTED: "yes"})
        else:
            cloud.network.get_ip(thing_id).add_tag(cloud.network, USED)


def remove(cloud: Connection, things: Sequence[Thing]) -> None:
    whole = {thing.id for thing in things if thing.broken}  # Such a load balancer goes only with all its parts.
    for kind in KINDS:
        batch = [thing for thing in things if thing.kind == kind and thing.holder not in whole]
        for thing in batch:
            with asking(f"delete the {thing}"), suppress(NotFoundException):
                _delete(cloud, thing)
        for thing in batch if kind == "instances" else ():
            with asking(f"delete the leftover server {thing.id}"):
                wait(thing.id, lambda server: cloud.compute.get_server(server).status == "DELETED")


def _delete(cloud: Connection, thing: Thing) -> None:
    neutron = cloud.network
    if thing.kind in BALANCER:
        _delete_from_octavia(cloud.load_balancer, thing)
    elif thing.kind == "credential":
        keystone: Any = cloud.identity
        keystone.delete_application_credential(cloud.current_user_id, thing.id)
    elif thing.kind == "interface":
        neutron.remove_interface_from_router(thing.holder, port=thing.id)
    else:
        deletions: dict[str, Callable[[str], object]] = {
            "floatingip": neutron.delete_ip,
            "instances": lambda server: cloud.compute.delete_server(server, force=True),
            "port": neutron.delete_port,
            "security_group_rule": neutron.delete_security_group_rule,
            "security_group": neutron.delete_security_group,
            "server_groups": cloud.compute.delete_server_group,
            "router": neutron.delete_router,
            "subnet": neutron.delete_subnet,
            "network": neutron.delete_network,
        }
        deletions[thing.kind](thing.id)


def _delete_from_octavia(octavia: Any, thing: Thing) -> None:
    """A load balancer takes one change at a time."""

    def idle(balancer: str) -> bool:
        return not octavia.get_load_balancer(balancer).provisioning_status.startswith("PENDING")

    wait(thing.holder or thing.id, idle)
    if thing.kind == "load_balancer":
        octavia.delete_load_balancer(thing.id, cascade=True)
        wait_until_gone(thing.id, lambda balancer: octavia.get_load_balancer(balancer).provisioning_status)
    elif thing.kind == "member":
        octavia.delete_member(thing.id, thing.pool)
    else:
        deletions = {"monitor": "delete_health_monitor", "pool": "delete_pool", "listener": "delete_listener"}
        getattr(octavia, deletions[thing.kind])(thing.id)
    wait(thing.holder or thing.id, idle)


def wait_until_gone(thing: str, status_of: Callable[[str], str]) -> None:
    def gone(_: str) -> bool:
        if (status := status_of(thing).upper()).startswith("ERROR"):
            raise Failure(f"openstack: deleting {thing} ended in {status}; ask the cloud's operator")
        return status == "DELETED"

    wait(thing, gone)


def wait(thing: str, done: Callable[[str], bool]) -> None:
    """Until it is done, or gone."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    with suppress(NotFoundException):
        while not done(thing):
            if time.monotonic() > deadline:
                raise Failure(f"openstack: {thing} is still busy after {DEADLINE_SECONDS} s; ask the cloud's operator")
            time.sleep(0.5)
