"""What two clusters of one program must not share. Each alone passes its checks, as the other may not exist yet."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from kubewright.base.endpoints import Target
from kubewright.base.placeholders import UNKNOWN
from kubewright.lifecycle.decision import Machines
from kubewright.spec.load_balancer import AddressRange, ranges
from kubewright.spec.model import Spec

NODE_NAME = "the node name"


@dataclass(frozen=True)
class Named:
    #: The name of the `Cluster` resource.
    resource: str
    name: str
    #: Whether the state has it under that name.
    exists: bool


@dataclass(frozen=True)
class Claims:
    resource: str
    name: str
    #: By a description of the thing: the key that chooses it.
    things: dict[str, str]
    #: The ranges that it has to itself, each after its key and its place.
    ranges: list[tuple[str, str, AddressRange]]

    @classmethod
    def of(cls, resource: str, spec: Spec, machines: Machines) -> "Claims":
        things = {what: key for what, key in _things(spec, machines) if UNKNOWN not in what}
        return cls(resource, spec.name, things, [each for each in _ranges(spec, machines) if UNKNOWN not in each[1]])


def _ranges(spec: Spec, machines: Machines) -> Iterator[tuple[str, str, AddressRange]]:
    router = machines.cloud and not machines.cloud.site.subnet and machines.cloud.site.router
    if spec.network.nodes and (spec.local or router):
        place = f"the router {router.id}" if router else "this machine"
        yield "network.nodes", place, AddressRange.of(spec.network.nodes)
    if spec.ssh:
        place = f"the hosts' network{_behind(machines.targets[spec.controllers[0].name])}"
        yield from (("addons.load_balancer.addresses", place, each) for each in ranges(spec))
        if spec.ssh.vip:
            yield "ssh.vip", place, AddressRange(spec.ssh.vip, spec.ssh.vip)


def _behind(target: Target) -> str:
    """Behind different jump hosts, one private address is two."""
    jump = target["bastion"]["host"] if target["bastion"] else target.get("jump")
    return f" behind {jump}" if jump else ""


def _things(spec: Spec, machines: Machines) -> Iterator[tuple[str, str]]:
    yield from ((f"{NODE_NAME} {node.name}", f"pools.{node.pool}") for node in spec.nodes)
    if spec.api.dns_name:
        yield f"the name {spec.api.dns_name}", "api.dns_name"
    if s3 := spec.backups.s3:
        yield f"the folder {s3.endpoint}/{s3.bucket}/{s3.folder or spec.name}", "backups.s3.folder"
    if spec.openstack and spec.openstack.api_floating_ip:
        yield f"the floating IP {spec.openstack.api_floating_ip}", "openstack.api_floating_ip"
    if machines.cloud and (subnet := machines.cloud.site.subnet):
        for name, pool in spec.pools.items():
            for key, address in pool.addresses.items():
                yield f"the address {address} in the subnet {subnet.id}", f"pools.{name}.addresses.{key}"
    for node in spec.nodes if spec.ssh else ():
        target, key = machines.targets[node.name], f"pools.{node.pool}.hosts.{node.key}"
        yield f"the host {target.get('hostname', target['host']).lower()} port {target['port']}{_behind(target)}", key
        yield f"the host at {machines.addresses[node.name]} with the key {target['host_key']}", key


def of_names(new: Named, other: Named) -> Iterator[str]:
    """Two that exist under one name keep it, as a name cannot change."""
    if f"{new.resource}/".startswith(f"{other.resource}/") or other.resource.startswith(f"{new.resource}/"):
        yield (
            f"the resource names {other.resource!r} and {new.resource!r} would mix two clusters' records in the state;"
            " give the new `Cluster` a name that is neither the other's nor a path below or above it"
        )
    elif new.name == other.name and not (new.exists and other.exists):
        yield (
            f"name: the cluster {other.resource!r} is called {new.name!r} too, so their machines' names would collide;"
            " give the new one a `name` of its own. Without one, a cluster is named after the stack"
        )


def between(new: Claims, other: Claims) -> Iterator[str]:
    # Equal names are for `of_names` to judge, and with them the nodes'.
    taken = {what for what in other.things if new.name != other.name or not what.startswith(NODE_NAME)}
    shared = {key: what for what, key in reversed(new.things.items()) if what in taken}
    for key, what in reversed(shared.items()):
        yield f"{key}: the cluster {other.resource!r} has {what} too; give each cluster its own"
    for (key, place, ours), (other_key, other_place, theirs) in product(new.ranges, other.ranges):
        if place == other_place and ours.overlaps(theirs):
            yield (
                f"{key}: overlaps {other_key} of the cluster {other.resource!r} ({theirs}), and both are on {place};"
                " set other addresses"
            )
