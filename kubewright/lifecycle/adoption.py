"""Which nodes a run takes over from kubeadm, and what waits until the adoption is finished."""

from collections.abc import Iterator, Mapping

from kubewright.base.snapshot import Order
from kubewright.lifecycle.decision import Machines
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState

FINISH = "take `adopt` out of the cluster file and run `pulumi up`"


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
        return [name for name, host in prior.imported.hosts.items() if machines.ids.get(name) == host.machine_id]
    return [node.name for node in spec.nodes if spec.host_of(node).node_name]


def refusals(spec: Spec, prior: PriorState, restore: Order | None) -> Iterator[str]:
    if spec.adopt and not prior.adopting and (prior.imported or prior.generations("kubernetes_ca")):
        yield "adopt: this stack has a cluster already; take `adopt` out, or adopt the other cluster in a new stack"
    elif spec.adopt and restore:
        yield "adopt: a restore ends the way back to kubeadm; take `adopt` out of the cluster file, and restore again"
    elif spec.adopt or (prior.adopting and not restore):
        yield from _while_adopting(spec, prior)


def _while_adopting(spec: Spec, prior: PriorState) -> Iterator[str]:
    if not spec.adopt and (not prior.smoke_test or prior.smoke_test.unreachable):
        yield (
            "adopt: not every node has been taken over; put `adopt` back until a `pulumi up` has passed, "
            "or return the cluster to kubeadm with `kubewright hand-back`"
        )
    later = f"until the adoption is finished; set it back, {FINISH}, and make the change in the run after that"
    before = prior.imported.settings if prior.imported else {}
    now = settings(spec) if spec.adopt else {"kubernetes.version": spec.kubernetes.version}
    for key in (key for key in now if before.get(key, now[key]) != now[key]):
        yield f"{key}: cannot change from {before[key]} to {now[key]} {later}"
    for key in rotation.positions(spec):
        yield f"rotation.{key}: cannot change {later}"
