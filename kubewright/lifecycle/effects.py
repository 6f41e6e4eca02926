"""What a run does to each node, and which disks go."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from kubewright.base import layout
from kubewright.catalog import selection
from kubewright.lifecycle import checkpoints, restarts
from kubewright.lifecycle.decision import Action, Effect, Loss, Machines, Observed
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.lifecycle.restarts import Restarts
from kubewright.render import host
from kubewright.render.payloads import groups_of
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node
from kubewright.spec.resolve import natural
from kubewright.state.prior import NodeState, PriorState

CLOCK_FILES = ("/etc/systemd/timesyncd", "/etc/chrony/")
API_ADDRESS = {"api/floating-ip", "api/load-balancer", "api/port"}
#: By group of files.
TAKEN_OVER = {
    "etcd": "its etcd member restarts as kubewright's unit, with the data that it has",
    "control-plane": "its API server, controller manager and scheduler restart as units",
    "node": "its kubelet, containerd and kube-proxy become kubewright's, and all pods on it start anew",
}


def of_nodes(
    spec: Spec, prior: PriorState, machines: Machines, observed: Observed, adopted: Collection[str]
) -> dict[str, tuple[Effect, Restarts]]:
    """Only of those that do not stay as they are."""
    wanted: dict[str, Node | None] = {node.name: node for node in spec.nodes}
    if spec.openstack and spec.openstack.access == "bastion":
        wanted[bastion_name(spec)] = None
    found = {}
    for name, node in wanted.items():
        role, state = node.role if node else "bastion", prior.nodes.get(name)
        if (
            node
            and name in adopted
            and (awaited := [it for it in groups_of(node) if not (state and it in state.active)])
        ):
            drained = "node" in awaited and can_drain(spec)
            found[name] = Effect(role, "adopted", drained, notes=tuple(TAKEN_OVER[it] for it in awaited)), Restarts()
        elif state is None:
            found[name] = Effect(role, "created"), Restarts()
        elif name in machines.fresh or name in observed.forced:
            found[name] = Effect(role, "replaced", drained=_has_node(state)), Restarts()
        else:
            staged = (observed.staged or {}).get(name)
            changes = restarts.of_node(prior, state, groups_of(node) if node else (), staged)
            if (effect := _in_place(spec, prior, name, node, changes)) != Effect(role, "changed"):
                found[name] = effect, changes
    going = {name: state for name, state in prior.nodes.items() if name not in wanted}
    return found | {name: (of_removal(spec.name, name, state, True), Restarts()) for name, state in going.items()}


def of_removal(cluster: str, name: str, state: NodeState, cluster_stays: bool) -> Effect:
    role = state.leave.role if state.leave else "bastion" if name == f"{cluster}-bastion" else "unfinished"
    return Effect(role, "removed", drained=cluster_stays and _has_node(state))


def _has_node(state: NodeState) -> bool:
    """A join that failed may have made its Node too."""
    return state.leave is not None and state.leave.role != "etcd"


def drains_to_restart(spec: Spec, prior: PriorState, node: Node) -> bool:
    """A kubelet may be restarted under its pods, but not into another minor release, nor without its checkpoints.

    A sole node cannot be drained.
    """
    join = prior.nodes[node.name].join
    upgraded = join is not None and join.version.split(".")[:2] != spec.kubernetes.version.split(".")[:2]
    return bool(upgraded or checkpoints.stale(spec, prior, node)) and _others_joined(prior, node.name)


def can_drain(spec: Spec) -> bool:
    return sum(node.role != "etcd" for node in spec.nodes) > 1


def _others_joined(prior: PriorState, name: str) -> bool:
    return bool(prior.published) or any(node.join for other, node in prior.nodes.items() if other != name)


def _in_place(spec: Spec, prior: PriorState, name: str, node: Node | None, changes: Restarts) -> Effect:
    state, order = prior.nodes[name], spec.pools[node.pool].reboot if node else 0
    # A machine that came after the order has nothing to reboot for.
    rebooted = bool(order and state.facts and order not in (state.facts.reboot, state.reboot and state.reboot.order))
    # Reboots come after every join, and before any removal.
    kubelets = {each.name for each in spec.nodes if each.role != "etcd"} if rebooted else set()
    drained = name in kubelets and (len(kubelets) > 1 or _others_joined(prior, name))
    return Effect(
        node.role if node else "bastion",
        "changed",
        drained=drained or bool(node and drains_to_restart(spec, prior, node)),
        rebooted=rebooted,
        restarts=tuple(sorted(changes.certain)),
        may_restart=tuple(sorted(changes.possible)),
        starts=tuple(sorted(changes.started)),
        stops=tuple(sorted(changes.stopped)),
        files=tuple(path for path, (old, new) in changes.files.items() if not {"units", "restart"} & {*(new or old)}),
        notes=tuple(_notes(spec, prior, state, node, changes)),
    )


def _notes(spec: Spec, prior: PriorState, state: NodeState, node: Node | None, changes: Restarts) -> Iterator[str]:
    delivery, sent = selection.on_machine(spec, node), state.setup and state.setup.binaries
    join, paths = state.join, changes.files.keys()
    notes = {
        "its setup is finished": changes.unfinished,
        "gets new binaries or images": not sent
        or (sent.artifacts, sent.images) != (delivery.versions, [*delivery.images]),
        "its labels or taints change": node and join and (join.labels, join.taints) != (node.labels, taints_of(node)),
        "its SSH keys change": changes.access,
        "its firewall changes, in its turn": host.FIREWALL in paths,
        "its kernel settings change, in its turn": paths & {host.MODULES, host.SYSCTLS},
        "its keys or secret files change": changes.keys,
        "its kubelet gets new certificates": join and layout.SIGNER in paths,
        "its kubelet's checkpoints are reset": node and checkpoints.stale(spec, prior, node),
        "its time service restarts": any(path.startswith(CLOCK_FILES) for path in paths),
    }
    return (note for note, holds in notes.items() if holds)


def taints_of(node: Node) -> tuple[dict[str, str], ...]:
    return tuple({"key": taint.key, "value": taint.value, "effect": taint.effect} for taint in node.taints)


def losses(prior: PriorState, actions: Sequence[Action], machines: Machines) -> Iterator[Loss]:
    members, going = prior.etcd_members, _going(actions)
    if members and set(members) <= set(going):
        yield Loss("etcd", [prior.name or ""])
    else:
        yield Loss("etcd-member", [name for name in going if name in members])
    record = machines.removed_hosts
    retried = [each.target["name"] for each in record.retried] if record and record != prior.removed_hosts else []
    yield from lost_disks(prior, actions, retried)
    yield Loss("leftover", list(machines.leftovers.values()))


def lost_address(name: str, going: Iterable[str]) -> list[Loss]:
    """`going` are the cluster's resources that the engine deletes or replaces, which only its providers can tell."""
    return [Loss("address", [name])] if API_ADDRESS.intersection(going) else []


def losses_of_destroy(name: str, prior: PriorState) -> Iterator[Loss]:
    yield Loss("pool" if prior.published else "cluster", [name])
    if prior.expires and prior.cloud_ids:
        yield Loss("volumes", [name])


def lost_disks(prior: PriorState, actions: Sequence[Action], more_hosts: Sequence[str] = ()) -> Iterator[Loss]:
    going = {name: prior.nodes[name] for name in _going(actions)}
    yield Loss("disk", [name for name, state in going.items() if not state.host])
    yield Loss("boot-volume", [name for name, it in going.items() if it.server and int(it.server.resolved.volume_size)])
    yield Loss("host", list(dict.fromkeys([*(name for name, state in going.items() if state.host), *more_hosts])))


def _going(actions: Sequence[Action]) -> list[str]:
    kinds = ("removed", "replaced")
    return sorted(
        (each.node for each in actions if each.effect.action in kinds and each.effect.role != "bastion"), key=natural
    )
