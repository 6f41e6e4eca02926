"""Runs every check on a live cluster, and gathers what they find. Nothing is changed."""

import time
from collections.abc import Callable, Iterable, Iterator

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle import updates
from kubewright.live import machine_checks, node_checks, policies, pool_checks, webhook_checks, workload_checks
from kubewright.live.stack import LiveCluster
from kubewright.remote import last_update
from kubewright.remote.api import Api

Finding = dict[str, str]
Check = Callable[[LiveCluster, Api], Iterable[Diagnosis]]

IN_THE_API: tuple[Check, ...] = (
    node_checks.own,
    node_checks.strangers,
    node_checks.requests,
    policies.problems,
    pool_checks.of_the_cluster,
)
#: All that a pool's stack may ask.
IN_A_POOL: tuple[Check, ...] = (node_checks.own, node_checks.strangers, pool_checks.of_the_pool)
#: A kubelet that has just restarted calls its pods not ready for a moment, so what these find gets a second look.
OF_PODS: tuple[Check, ...] = (
    workload_checks.cluster_dns,
    workload_checks.api_services,
    workload_checks.system_pods,
    webhook_checks.admission,
    webhook_checks.conversion,
)
SETTLE_SECONDS = 3


def findings(cluster: LiveCluster) -> list[Finding]:
    with last_update.asking(cluster.servers, cluster.login, cluster.id) as answers:
        outdated = updates.outdated(cluster.name, cluster.prior.update, answers.records)
    found = [outdated, *machine_checks.problems(cluster), *_in_the_api(cluster)]
    return list({str(failure): _finding(cluster.name, failure) for failure in found if failure}.values())


def _in_the_api(cluster: LiveCluster) -> Iterator[Failure]:
    try:
        with cluster.api() as api:
            at_once, of_pods = (IN_A_POOL, ()) if cluster.prior.published else (IN_THE_API, OF_PODS)
            for check in at_once:
                yield from _run(check, cluster, api)
            if failing := [check for check in of_pods if next(_run(check, cluster, api), None)]:
                time.sleep(SETTLE_SECONDS)
            for check in failing:
                yield from _run(check, cluster, api)
    except Failure as failure:
        yield failure


def _run(check: Check, cluster: LiveCluster, api: Api) -> Iterator[Failure]:
    """A request that fails is a finding too, and hides no other check's."""
    try:
        yield from check(cluster, api)
    except Failure as failure:
        yield failure


def _finding(cluster: str, failure: Failure) -> Finding:
    if isinstance(failure, machine_checks.Reported | Diagnosis):
        return {"node": failure.node, "code": failure.code, "report": str(failure)}
    return {"node": cluster, "code": "step-failed", "report": str(failure)}
