"""What two clusters of one program must not share. Each alone passes its checks, as the other may not exist yet."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from kubewright.base.endpoints import Target
from kubewright.base.placeholders import UNKNOWN
from kubewright.lifecycle.decision import Machines
from kubewright.spec.load_balancer import AddressRange, ranges
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState

NODE_NAME = "the node name"


@dataclass(frozen=True)
class Named:
    #: The name of the `Cluster` resource.
    resource: str
    name: str
    #: Whether the state has it under that name.
    exists: bool


class Claim(NamedTuple):
    #: The key that chooses it.
    key: str
    #: A description of the thing, or of the place where it has `addresses` to itself.
    what: str
    #: Whether the state has it already. Two that both do are left alone: they may be at separate sites.
    exists: bool
    addresses: AddressRange | None = None


@dataclass(frozen=True)
class Claims:
    resource: str
    name: str
    #: By their descriptions.
    things: dict[str, Claim]
    ranges: list[Claim]

    @classmethod
    def of(cls, resource: str, spec: Spec, machines: Machines, prior: PriorState) -> "Claims":
        things = {each.what: each for each in _things(spec, machines, prior) if UNKNOWN not in each.what}
        own = [each for each in _ranges(spec, machines, prior) if UNKNOWN not in each.what]
        return cls(resource, spec.name, things, own)


def _recorded(prior: PriorState, key: str) -> Any:
    found: Any = prior.settings
    for name in key.split("."):
        found = (found or {}).get(name)
    # A first `up` that failed has recorded only the immutable settings.
    return found or (prior.bootstrap and prior.bootstrap.settings.get(key))


def _ranges(spec: Spec, machines: Machines, prior: PriorState) -> Iterator[Claim]:
    router = machines.cloud and not machines.cloud.site.subnet and machines.cloud.site.router
    if (nodes := spec.network.nodes) and (spec.local or router) and not spec.cluster:
        place = f"the router {router.id}" if router else "this machine"
        yield Claim("network.nodes", place, _recorded(prior, "network.nodes") == str(nodes), AddressRange.of(nodes))
    if spec.ssh and not spec.cluster:
        behind = _behind(machines.targets[spec.controllers[0].name])
        stays = any(_behind(node.host.target) == behind for node in prior.nodes.values() if node.host)
        place, key = f"the hosts' network{behind}", "addons.load_balancer.addresses"
        before = [*map(AddressRange.parse, _recorded(prior, key) or ())]
        yield from (Claim(key, place, stays and each in before, each) for each in ranges(spec))
        if vip := spec.ssh.vip:
            yield Claim("ssh.vip", place, stays and _recorded(prior, "ssh.vip") == str(vip), AddressRange(vip, vip))


def _behind(target: Target) -> str:
    """Behind different jump hosts, one private address is two."""
    jump = target["bastion"]["host"] if target["bastion"] else target.get("jump")
    return f" behind {jump}" if jump else ""


def _host(target: Target) -> str:
    return f"the host {target.get('hostname', target['host']).lower()} port {target['port']}{_behind(target)}"


def _things(spec: Spec, machines: Machines, prior: PriorState) -> Iterator[Claim]:
    def by_value(key: str, value: object, what: str) -> Claim:
        return Claim(key, what, _recorded(prior, key) == str(value))

    yield from (Claim(f"pools.{it.pool}", f"{NODE_NAME} {it.name}", it.name in prior.nodes) for it in spec.nodes)
    if spec.api.dns_name:
        yield by_value("api.dns_name", spec.api.dns_name, f"the name {spec.api.dns_name}")
    if spec.api.address:  # One load balancer may serve several, each on a port.
        yield by_value("api.address", spec.api.address, f"the address {spec.api.address}:{spec.api.port}")
    if s3 := spec.backups.s3:
        folder, was = f"{s3.endpoint}/{s3.bucket}/{s3.folder or spec.name}", _recorded(prior, "backups.s3")
        same = bool(was) and folder == f"{was['endpoint']}/{was['bucket']}/{was.get('folder') or spec.name}"
        yield Claim("backups.s3.folder", f"the folder {folder}", same)
    if spec.openstack and (floating := spec.openstack.api_floating_ip):
        yield by_value("openstack.api_floating_ip", floating, f"the floating IP {floating}")
    if machines.cloud and (subnet := machines.cloud.site.subnet):
        for name, pool in spec.pools.items():
            for key, address in pool.addresses.items():
                what = f"the address {address} in the subnet {subnet.id}"
                yield by_value(f"pools.{name}.addresses.{key}", address, what)
    for node in spec.nodes if spec.ssh else ():
        target, key = machines.targets[node.name], f"pools.{node.pool}.hosts.{node.key}"
        host = prior.nodes[node.name].host if node.name in prior.nodes else None
        same = bool(host and _host(host.target) == _host(target))
        yield Claim(key, _host(target), same)
        yield Claim(key, f"the host at {machines.addresses[node.name]} with the key {target['host_key']}", same)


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
    taken = {what: it for what, it in other.things.items() if new.name != other.name or not what.startswith(NODE_NAME)}
    shared: dict[str, str] = {}
    for ours in new.things.values():
        if (theirs := taken.get(ours.what)) and not (ours.exists and theirs.exists):
            shared.setdefault(ours.key, ours.what)
    for key, what in shared.items():
        yield f"{key}: the cluster {other.resource!r} has {what} too; give each cluster its own"
    for ours, theirs in product(new.ranges, other.ranges):
        overlap = ours.addresses and theirs.addresses and ours.addresses.overlaps(theirs.addresses)
        if overlap and ours.what == theirs.what and not (ours.exists and theirs.exists):
            yield (
                f"{ours.key}: overlaps {theirs.key} of the cluster {other.resource!r} ({theirs.addresses}), and both"
                f" are on {ours.what}; set other addresses"
            )
