"""Finds and deletes what carries one cluster's id. An interrupted create leaves such things outside the state."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from keystoneauth1.exceptions import ClientException
from openstack.connection import Connection
from openstack.exceptions import ForbiddenException, NotFoundException

from kubewright.cloud import lookups
from kubewright.cloud.connection import asking
from kubewright.cloud.servers import OWNER
from kubewright.errors import Failure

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
DEADLINE_SECONDS = 600


@dataclass(frozen=True)
class Thing:
    kind: str
    id: str
    name: str = ""
    #: The device of a port or an interface, or the load balancer of a part of one.
    holder: str = ""
    #: A member's pool.
    pool: str = ""


def mark(owner: str) -> str:
    """A thing's description, or the last word of its name if it has none. Unlike a tag, it is there from the start."""
    return f"kubewright:{owner}"


def find(cloud: Connection, cluster: str, owner: str) -> list[Thing]:
    label, neutron = mark(owner), cloud.network

    def described(kind: str, listing: Callable[..., Iterable[Any]]) -> list[Thing]:
        return [
            Thing(kind, each.id, each.name or "", each.device_id if kind == "port" else "")
            for each in listing(description=label)
            if each.description == label
        ]

    def servers() -> list[Thing]:
        found = lookups.servers(cloud, cluster)
        return [Thing("instances", each.id, each.name) for each in found if each.metadata.get(OWNER) == owner]

    def server_groups() -> list[Thing]:
        found = cloud.compute.server_groups()
        return [Thing("server_groups", each.id, each.name) for each in found if each.name.endswith(f" {label}")]

    listings: dict[str, Callable[..., Iterable[Any]]] = {
        "floatingip": neutron.ips,
        "port": neutron.ports,
        "security_group_rule": neutron.security_group_rules,
        "security_group": neutron.security_groups,
        "router": neutron.routers,
        "network": neutron.networks,
    }
    with asking("list what belongs to this cluster"), ThreadPoolExecutor(8) as threads:
        jobs = [threads.submit(described, kind, listing) for kind, listing in listings.items()]
        jobs += [threads.submit(servers), threads.submit(server_groups)]
        jobs += [threads.submit(list, parts(cloud, label)) for parts in (_subnets, _balancers, _credentials)]
        return [thing for job in jobs for thing in job.result()]


def _subnets(cloud: Connection, label: str) -> Iterator[Thing]:
    """A router's interface has no description. Ours is the one that holds our subnet's gateway address."""
    for subnet in cloud.network.subnets(description=label):
        if subnet.description == label:
            yield Thing("subnet", subnet.id, subnet.name)
            for port in cloud.network.ports(network_id=subnet.network_id):
                gateway = {"subnet_id": subnet.id, "ip_address": subnet.gateway_ip}
                if port.device_owner in lookups.ROUTER_PORTS and gateway in port.fixed_ips:
                    yield Thing("interface", port.id, holder=port.device_id)


def _balancers(cloud: Connection, label: str) -> Iterator[Thing]:
    for balancer in (each for each in lookups.balancers(cloud, description=label) if each.description == label):
        octavia = cloud.load_balancer
        yield Thing("load_balancer", balancer.id, balancer.name)
        for listener in (octavia.get_listener(each["id"]) for each in balancer.listeners):
            if listener.description == label:
                yield Thing("listener", listener.id, listener.name, balancer.id)
        for pool in (octavia.get_pool(each["id"]) for each in balancer.pools):
            if pool.description != label:
                continue
            yield Thing("pool", pool.id, pool.name, balancer.id)
            monitors = [octavia.get_health_monitor(pool.health_monitor_id)] if pool.health_monitor_id else []
            for kind, parts in (("monitor", monitors), ("member", list(octavia.members(pool.id)))):
                marked = (part for part in parts if (part.name or "").endswith(f" {label}"))
                yield from (Thing(kind, part.id, part.name, balancer.id, pool.id) for part in marked)


def _credentials(cloud: Connection, label: str) -> Iterator[Thing]:
    """This user's only: Keystone shows nobody else's. Some clouds show none."""
    keystone: Any = cloud.identity
    with suppress(ForbiddenException, NotFoundException, ClientException):
        found = keystone.application_credentials(cloud.current_user_id)
        yield from (Thing("credential", each.id, each.name) for each in found if each.description == label)


def orphans(things: Iterable[Thing], recorded: Collection[str]) -> list[Thing]:
    return [thing for thing in things if thing.id not in recorded]


def running(things: Sequence[Thing]) -> list[str]:
    """The servers that still have their ports. An orphan has lost its port by the time a destroy sweeps."""
    devices = {thing.holder for thing in things if thing.kind == "port"}
    return sorted(thing.name for thing in things if thing.kind == "instances" and thing.id in devices)


def remove(cloud: Connection, things: Sequence[Thing]) -> None:
    for kind in KINDS:
        batch = [thing for thing in things if thing.kind == kind]
        for thing in batch:
            with asking(f"delete the {kind} {thing.id}"), suppress(NotFoundException):
                _delete(cloud, thing)
        for thing in batch if kind == "instances" else ():
            with asking(f"delete the leftover server {thing.id}"):
                wait(thing.id, lambda server: cloud.compute.get_server(server).status.endswith("DELETED"))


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
            "instances": cloud.compute.delete_server,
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
