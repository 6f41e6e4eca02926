"""Carries out the reconciler's order. As a step, it has Pulumi's lock, so no person's run works on the same node."""

import contextlib
import time
from collections.abc import Callable, Iterator

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle.reconciler import healing, requests
from kubewright.lifecycle.reconciler.requests import overtaken
from kubewright.remote import local_volumes, nodes, snapshots
from kubewright.remote.api import until
from kubewright.state.export import Export
from kubewright.state.reconciler import Action, Reconciled
from kubewright.state.records import Reboot
from kubewright.steps import health, power, reboot, reconciler_request
from kubewright.steps.context import Context
from kubewright.steps.defrag import defrag
from kubewright.steps.repair import repair
from kubewright.steps.stored_cluster import StoredCluster, built

EFFECT = "an order of `kubewright reconcile` is carried out, if that has begun this run"
HEALTHY_SECONDS = 120


def run(args: Reconciled, context: Context) -> None:
    request = reconciler_request.of(args.cluster_id)
    # `--replace`, or a state that was put back, must not repeat an order.
    if request and request.order == args.order and (act := ACTS.get(args.order.action)):
        act(StoredCluster(Export.in_clear(args.stack).of_cluster(args.cluster_id)), args.order.node)


def _repair(cluster: StoredCluster, name: str) -> None:
    repair(cluster, name, _quiet)
    _await_health(cluster, name)


def _restart(cluster: StoredCluster, name: str) -> None:
    before, state = health.observe(cluster), cluster.prior.nodes[name]
    seen = before.nodes[name]
    if (
        not seen.fault
        or seen.exempt
        or (seen.power != "off" and next(healing.against_stopping(cluster.prior, before, name), None))
    ):
        raise overtaken(name)
    order, others = _reboot_order(cluster, name), {*cluster.prior.etcd_members} - {name}
    with _drained_if_it_serves(cluster, name):
        if seen.answers and seen.power in (None, "on"):
            reboot.in_turn(cluster, order, None)
        else:
            power.cycle(cluster.prior, name)
            with cluster.shell(order.target) as shell:
                shell.connect(built(state.setup).boot_seconds)
            if not before.api_answers and any(before.nodes[each].power == "off" for each in others):
                return  # It may not serve before those are started too.
            reboot.await_service(cluster, order)
    _await_health(cluster, name)


def _fence(cluster: StoredCluster, name: str) -> None:
    """The rest of the run replaces the machine, and deletes the Node, which releases its pods' volumes."""
    now = health.observe(cluster)
    seen, has_begun = now.nodes[name], requests.has_old_machine(cluster.prior, name)
    if not (seen.fault or has_begun) or next(healing.against_giving_up(cluster.prior, now, name), None):
        raise overtaken(name)
    if seen.answers and name in cluster.prior.etcd_members:
        with contextlib.suppress(Failure):  # Its disk may be what is broken, and every member takes its own.
            survivors = [each for each in cluster.etcd_members if each["name"] != name]
            snapshots.hand_over(cluster.targets[name], survivors, cluster.login)
    with _drained_if_it_serves(cluster, name):
        power.switch_off(cluster.prior, name)
    if seen.volumes:
        with cluster.api(name) as api:
            local_volumes.give_up(api, name)


def _finish(cluster: StoredCluster, name: str) -> None:
    """Someone may have started the old machine again."""
    if name in cluster.prior.leaves and requests.has_old_machine(cluster.prior, name):
        _fence(cluster, name)


def _reboot(cluster: StoredCluster, name: str) -> None:
    def is_asked_for() -> bool:
        with cluster.connected(name) as shell:
            return bool(shell.script("needs-reboot.sh"))

    prior, now = cluster.prior, health.observe(cluster)
    if now.unhealthy or now.nodes[name].exempt or not is_asked_for():
        raise overtaken(name)
    has_room = sum(node.join is not None for node in prior.nodes.values()) > 1 or prior.published
    reboot.in_turn(cluster, _reboot_order(cluster, name), prior.leaves[name].drain_seconds if has_room else None)
    if is_asked_for():
        raise Failure(f"{name}: its system still asks for a reboot after one; find out what tells it to")


def _reboot_order(cluster: StoredCluster, name: str) -> Reboot:
    """Its number is above any that a pool's `reboot` can have."""
    state = cluster.prior.nodes[name]
    api_servers = state.activations["control-plane"].api_servers if "control-plane" in state.activations else ()
    version = state.join.version if state.join else None
    return Reboot(cluster.prior.cluster_id or "", cluster.targets[name], int(time.time()), version, [*api_servers])


@contextlib.contextmanager
def _drained_if_it_serves(cluster: StoredCluster, name: str) -> Iterator[None]:
    """As a server in ERROR may, or a controller whose etcd is broken. A budget cannot keep it from its remedy."""
    with contextlib.suppress(Failure), cluster.api(name, patience=0) as api:
        if nodes.is_ready(api.get(nodes.node_path(name))) and power.states(cluster.prior).get(name) not in (
            "off",
            "gone",
        ):
            nodes.drain(api, name, cluster.prior.leaves[name].drain_seconds)
    try:
        yield
    finally:
        with contextlib.suppress(Failure), cluster.api(name, patience=0) as api:
            nodes.uncordon(api, name)


def _await_health(cluster: StoredCluster, name: str) -> None:
    faults = [""]

    def is_healthy() -> bool:
        now = health.observe(cluster)
        seen = now.nodes[name]
        faults.append(seen.fault or ("" if now.api_answers else "the API does not answer"))
        return not faults[-1]

    if not until(HEALTHY_SECONDS, is_healthy, lambda: faults[-1]):
        raise Diagnosis(name, "still-unhealthy", f"after its remedy, {faults[-1]}", fix="run `kubewright doctor`")


def _quiet(_line: str) -> None:
    """Lines of progress would come before a failure's report, whose first line is its summary."""


ACTS: dict[Action, Callable[[StoredCluster, str], object]] = {
    "repair": _repair,
    "restart": _restart,
    "replace": _fence,
    "finish": _finish,
    "reboot": _reboot,
    "defrag": lambda cluster, _: defrag(cluster, _quiet),
    "test-backup": lambda cluster, _: snapshots.test_newest(cluster.etcd_members, cluster.login),
}
