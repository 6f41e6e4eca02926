"""Asks the nodes what `decide` needs of them, before an update that changes something. It is no step."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kubewright.base import layout
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.lifecycle.decision import Decision, Observed
from kubewright.remote import etcd, last_update
from kubewright.remote.login import users_own
from kubewright.remote.shell import Shell
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState
from kubewright.steps import inventory
from kubewright.steps.stored_cluster import StoredCluster

AT_ONCE = 32


def observe(spec: Spec, prior: PriorState, decision: Decision, seen: Observed) -> Observed:
    """It logs in to a worker only if the change reaches it, or if its kubelet does not answer."""
    login = users_own(spec.ssh) if spec.ssh else prior.login
    targets = {name: target for name, node in prior.nodes.items() if (target := node.target)}
    targets |= {name: it for name, it in decision.machines.targets.items() if name not in decision.machines.fresh}
    if seen.cluster:
        broken = {name for name, node in seen.cluster.pool.nodes.items() if not node.ready}
        asked = (it for name, it in targets.items() if name in broken or name in decision.reached)
        silent = {name: str(failure) for name, failure in sorted(logins(asked, login).items())}
        return replace(seen, unreachable=silent, broken=broken | silent.keys())
    servers = [targets[name] for name in prior.controllers_and_members]
    workers = {name: it.contact.address for name, it in prior.nodes.items() if it.is_worker and it.contact}
    with last_update.asking(servers, login, prior.cluster_id or "", "health") as answers:
        broken = {node for node, _ in answers.all("broken")} | {name for _, name in answers.all("not_ready")}
        if workers and (controllers := answers.all("api")):
            broken |= _silent_kubelets(answers.shells[controllers[0][0]], workers)
    failures = answers.failures
    if answers.shells:
        failures |= logins((targets[name] for name in workers if name in broken or name in decision.reached), login)
    return replace(
        seen,
        last_updates={**seen.last_updates, **answers.records},
        unreachable={name: str(failure) for name, failure in sorted(failures.items())},
        broken=broken | failures.keys() if answers.shells else (),
    )


def _silent_kubelets(controller: Shell, addresses: dict[str, str]) -> set[str]:
    """A Node stays Ready for most of a minute after its machine has died."""
    said = controller.script("reach.sh", *(f"{address}:{layout.KUBELET_PORT}" for address in addresses.values()))
    closed = {why.partition(":")[0] for key, why in said if key == "closed"}
    return {name for name, address in addresses.items() if address in closed}


def logins(targets: Iterable[Target], login: Login) -> dict[str, Failure]:
    """Those that fail, by node."""

    def attempt(target: Target) -> tuple[str, Failure | None]:
        try:
            with Shell(target, login) as shell:
                shell.connect(patience=0)
        except Failure as failure:
            return target["name"], failure
        return target["name"], None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return {name: failure for name, failure in pool.map(attempt, targets) if failure}


def joined(prior: PriorState, name: str) -> set[str]:
    """Only the cluster can tell a node that joined after the state was written from one that never did."""
    cluster = StoredCluster(prior)
    with cluster.api(name) as api:
        return inventory.disk_ids(api).keys() | etcd.voters(cluster.etcd_members, cluster.login)
