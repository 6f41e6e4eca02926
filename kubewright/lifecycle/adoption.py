"""Which nodes a run takes over from kubeadm, and what waits until the adoption is finished."""

from collections.abc import Collection, Iterator, Mapping

from kubewright.base.snapshot import Order
from kubewright.lifecycle.decision import Machines
from kubewright.lifecycle.settings import refuse_changes
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.adoption import AdoptedHost, Import
from kubewright.state.prior import PriorState

FINISH = "take `adopt` out of the cluster file and run `pulumi up`"
UNFINISHED, LATER = "until the adoption is finished", f"{FINISH}, and make the change in the run after that"
HAND_BACK = "return the cluster to kubeadm with `kubewright hand-back`"


def settings(spec: Spec) -> dict[str, str]:
    """What users and pods rely on, and what kubeadm's programs must find on the way back."""
    assert spec.adopt
    return {
        "adopt.ca_hash": spec.adopt.ca_hash,
        "kubernetes.version": spec.kubernetes.version,
        "kubernetes.cluster_domain": spec.kubernetes.cluster_domain,
        "network.pods": str(spec.network.pods),
        "network.services": str(spec.network.services),
        "api.dns_name": spec.api.dns_name or "unset",
        "api.address": str(spec.api.address or "unset"),
        "api.port": str(spec.api.port),
    }


def layout(spec: Spec, addresses: Mapping[str, str]) -> dict[str, str]:
    """By address, what a host with a `node_name` is. The name of one without a kubelet is the user's to choose."""
    return {
        addresses[node.name]: "an etcd host"
        if node.role == "etcd"
        else f"the {node.role} node {node.name}{' with etcd' * node.runs_etcd}"
        for node in spec.nodes
        if spec.host_of(node).node_name
    }


def adopted(spec: Spec, prior: PriorState, machines: Machines) -> list[str]:
    """The nodes that came with the cluster, for as long as they can go back."""
    if not spec.adopt:
        return []
    if prior.imported:
        return list(kept(prior.imported, machines.ids))
    return [node.name for node in spec.nodes if spec.host_of(node).node_name]


def refusals(spec: Spec, prior: PriorState, restore: Order | None) -> Iterator[str]:
    if spec.adopt and not prior.adopting and (prior.imported or prior.generations("kubernetes_ca")):
        yield "adopt: this stack has a cluster already; take `adopt` out, or adopt the other cluster in a new stack"
    elif spec.adopt and restore:
        yield "adopt: a restore ends the way back to kubeadm; take `adopt` out of the cluster file, and restore again"
    elif spec.adopt or (prior.adopting and not restore):
        yield from _while_adopting(spec, prior)


def _while_adopting(spec: Spec, prior: PriorState) -> Iterator[str]:
    before = prior.imported.settings if prior.imported else {}
    now = settings(spec) if spec.adopt else {"kubernetes.version": spec.kubernetes.version}
    yield from refuse_changes(before, now, UNFINISHED, LATER)
    for key in rotation.positions(spec):
        yield f"rotation.{key}: cannot change {UNFINISHED}; set it back, {LATER}"


def of_the_machines(spec: Spec, prior: PriorState, machines: Machines, unreachable: Collection[str]) -> Iterator[str]:
    """A host goes only once it is kubewright's, since nothing here takes kubeadm's programs off it."""
    if not (prior.adopting and prior.imported):
        return
    staying, waiting = kept(prior.imported, machines.ids), _not_taken_over(prior)
    for name in sorted(waiting - staying.keys()):
        yield (
            f"pools: {name} cannot be removed, renamed, moved or replaced before an `up` has taken the cluster over; "
            f"set it back, or {HAND_BACK}"
        )
    if not spec.adopt and (not prior.smoke_test or waiting):
        yield (
            "adopt: not every node has been taken over; put `adopt` back until a `pulumi up` has passed, "
            f"or {HAND_BACK}"
        )
    elif not spec.adopt and (silent := sorted((machines.ids.keys() - machines.fresh).intersection(unreachable))):
        yield (
            f"adopt: finishing needs every node, so nothing was changed; bring {', '.join(silent)} back, "
            "take it out of the cluster file, or use the pool's `replace`"
        )
    elif spec.adopt and not waiting and (needed := lacking(staying.values())):
        yield f"pools: a hand-back needs one of the {needed} that the cluster came with; keep one, or {FINISH}"


def lacking(hosts: Collection[AdoptedHost]) -> str | None:
    """What a hand-back cannot do without, and none of these hosts is."""
    if not any(host.controller for host in hosts):
        return "controllers"
    return None if any(host.etcd for host in hosts) else "etcd members"


def kept(imported: Import, ids: Mapping[str, str]) -> dict[str, AdoptedHost]:
    """The hosts that came with the cluster, of those with these machine ids."""
    return {name: host for name, host in imported.hosts.items() if ids.get(name) == host.machine_id}


def _not_taken_over(prior: PriorState) -> set[str]:
    """Those of which no finished run has shown it."""
    assert prior.imported
    names = set(kept(prior.imported, prior.machine_ids))
    if not prior.smoke_test:
        return names
    silent = names.intersection(prior.smoke_test.unreachable)  # A run leaves out no other node that is half built.
    return {name for name in silent if prior.nodes[name].is_worker and not prior.nodes[name].join}
