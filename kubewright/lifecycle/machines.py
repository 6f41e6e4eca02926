"""Which machines stay, and which a run makes. Each function raises a `Failure` with all that stands in its way."""

import hashlib
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network
from typing import cast

from msgspec.structs import replace

from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.lifecycle import local
from kubewright.lifecycle.decision import Machines, Observed, SeenHost
from kubewright.lifecycle.openstack.plan import plan
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.spec import load_balancer, pool_stacks
from kubewright.spec.load_balancer import AddressRange
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Host
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.records import RemovedHost, RemovedHosts


def of(spec: Spec, prior: PriorState, observed: Observed) -> Machines:
    if observed.cloud:
        cloud = plan(spec, prior, observed.cloud)
        return Machines(cloud.fresh, cloud=cloud, leftovers={thing.id: str(thing) for thing in cloud.leftovers})
    found = _existing(spec, prior, observed) if spec.ssh else _local(spec, prior, observed)
    _refuse_shared_addresses("addons.load_balancer", load_balancer.ranges(spec), prior, found)
    _refuse_shared_addresses("pool_stacks.NAME", pool_stacks.reserved(spec), prior, found)
    return found


def _refuse_shared_addresses(key: str, reserved: Sequence[AddressRange], prior: PriorState, machines: Machines) -> None:
    """The cluster file does not show the addresses of local machines, or of hosts that it gives by name."""
    if not reserved:
        return
    # A node that leaves does so after the load balancer has its addresses.
    earlier = [(name, node.contact.address) for name, node in prior.nodes.items() if node.contact]
    shared = [
        f"{address} of {name}"
        for name, address in sorted({*earlier, *machines.addresses.items()})
        if address and any(IPv4Address(address) in each for each in reserved)
    ]
    if shared:
        raise Failure(
            f"{key}: its addresses include {', '.join(shared)}; set `{key}.addresses` to ones that no machine has"
        )


def _local(spec: Spec, prior: PriorState, observed: Observed) -> Machines:
    assert spec.network.nodes
    unrecorded = local.unrecorded(prior, observed.local_machines)
    local.refuse_contacted([each.name for each in unrecorded if each.contacted])
    held = {name: record.address for name, node in prior.nodes.items() if (record := node.local or node.contact)}
    made = {name: (it.image, it.generation, it.user) for name, node in prior.nodes.items() if (it := node.local)}
    reserved = [*load_balancer.ranges(spec), *pool_stacks.reserved(spec)]
    within = [*map(IPv4Network, observed.cluster.published.addresses)] if observed.cluster else []
    return Machines(
        frozenset(node.name for node in spec.nodes if made.get(node.name) != local.settings(spec, node)),
        local.allocate(spec.network.nodes, held, [node.name for node in spec.nodes], reserved, within),
        leftovers={each.id: f"machine {each.name}" for each in unrecorded},
    )


def _existing(spec: Spec, prior: PriorState, observed: Observed) -> Machines:
    ssh = spec.ssh
    assert ssh

    seen, jump = observed.hosts, bastion_name(spec)
    bastion = target_of(jump, ssh.bastion, seen[jump], None) if ssh.bastion else None
    targets = {it.name: target_of(it.name, spec.host_of(it), seen[it.name], bastion) for it in spec.nodes}
    addresses = {name: observed.hosts[name].address for name in targets}
    ids = {node.name: host_id(addresses[node.name], node.generation) for node in spec.nodes}
    fresh, moved = set(), []
    for node in spec.nodes:
        name, state = node.name, prior.nodes.get(node.name, NodeState())
        if {state.machine_id, state.contacted_id or ids[name]} != {ids[name]}:
            fresh.add(name)
        if (contact := state.contact) and ids[name] != state.contacted_id == host_id(contact.address, node.generation):
            moved += [(name, contact.address)] if contact.target["host_key"] == targets[name]["host_key"] else []
    if moved:
        raise Failure(
            "\n".join(
                f"{name}: the same host would go from {before} to {addresses[name]}, which installs it anew; "
                "set the address back, or confirm with a new number under the pool's `replace`"
                for name, before in moved
            )
        )
    return Machines(frozenset(fresh), addresses, ids, targets, _removed_hosts(prior, ids, targets, bastion))


def target_of(name: str, host: Host, seen: SeenHost, bastion: Target | None) -> Target:
    return cast(Target, {"name": name, "host": host.address, **seen.way, "host_key": seen.host_key, "bastion": bastion})


def host_id(address: str, generation: int) -> str:
    """A host is the same one while it has its address. After a reinstall, the user says so with `replace`."""
    return hashlib.sha256(f"{address}/{generation}".encode()).hexdigest()[:16]


def _removed_hosts(
    prior: PriorState, ids: Mapping[str, str], targets: Mapping[str, Target], bastion: Target | None
) -> RemovedHosts:
    """Keeps account of hosts that go, so that none is forgotten while it holds the cluster's keys."""
    admitted, before = prior.admitted_hosts, prior.removed_hosts
    staying = {name for name in admitted if prior.nodes[name].machine_id == ids.get(name)}
    leaving = {name: host for name, host in admitted.items() if name not in staying}
    if not leaving and not prior.waiting_hosts:
        return before

    def reached_today(host: RemovedHost) -> RemovedHost:
        return replace(host, target={**host.target, "bastion": bastion})

    def has_machine(host: RemovedHost) -> bool:
        """It is then a node again, or has yet to leave."""
        return any(host.is_same(each) or (host.disk_id and host.disk_id == each.disk_id) for each in admitted.values())

    return RemovedHosts(
        attempt=before.attempt + 1,
        leaving=tuple(map(reached_today, leaving.values())),
        retried=tuple(reached_today(host) for host in prior.waiting_hosts if not has_machine(host)),
        arriving=tuple(target for name, target in targets.items() if name not in staying),
        replaced=tuple(
            disk
            for name, host in leaving.items()
            if (disk := host.disk_id) and (name in ids or disk in before.replaced)
        ),
    )
