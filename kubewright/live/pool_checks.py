"""What is wrong between a cluster and the stacks of its pools, as either side sees it."""

from collections.abc import Iterator

from kubewright.base.diagnosis import Diagnosis
from kubewright.lifecycle import pool_stacks as guards
from kubewright.lifecycle import updates
from kubewright.live.stack import LiveCluster
from kubewright.remote import pool_stacks
from kubewright.remote.api import Api


def of_the_cluster(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    for pool, published in cluster.prior.pool_stacks.items():
        seen = pool_stacks.seen_pool(api, published.name, pool)
        if seen.in_use and (lacking := guards.behind(published, seen.status.applied)):
            yield guards.waits_for(cluster.name, pool, lacking)
        for name in (name for name, node in seen.nodes.items() if not node.ready):
            fix = f"run `kubewright doctor` in the stack of the pool {pool}"
            yield Diagnosis(name, "node-not-ready", "it is not Ready", fix=fix)


def of_the_pool(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    assert cluster.prior.published
    seen = pool_stacks.seen_cluster(api, pool := cluster.prior.published.pool)
    status = seen.pool.status
    outdated = updates.outdated(cluster.name, cluster.prior.update, guards.records_in(status))
    if found := guards.other_owner(pool, status, cluster.id) or outdated:
        yield found
    elif lacking := guards.behind(seen.published, status.applied):
        yield guards.waits_for(seen.published.name, pool, lacking)
