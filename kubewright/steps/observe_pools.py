"""What a pool's stack asks its cluster, and a cluster of its pools' stacks. It is no step, and changes nothing."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

import msgspec

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle import pool_stacks as guards
from kubewright.lifecycle.decision import OF_NODES, Observed
from kubewright.remote import direct, pool_stacks
from kubewright.remote.direct import Kubeconfig
from kubewright.render.pool_stacks import USERS
from kubewright.spec.limits import MAX_BYTES
from kubewright.spec.model import Spec
from kubewright.state.pool_stacks import SeenCluster, SeenPool
from kubewright.state.prior import PriorState
from kubewright.steps.stored_cluster import StoredCluster


def cluster_of(spec: Spec, prior: PriorState) -> SeenCluster:
    """By the state's kubeconfig, which follows the cluster's rotations, and failing that by the one in the file."""
    [pool], before = spec.pools, prior.published
    if before and before.pool != pool:
        raise Failure(f"pools.{pool}: this stack runs the pool {before.pool}; set that back, or build a new stack")
    try:
        seen = _ask(Kubeconfig.parse(prior.kubeconfig) if prior.kubeconfig else _needed(spec, pool), pool)
    except Diagnosis:
        if not (prior.kubeconfig and (given := _given(spec, pool))):
            raise
        seen = _ask(given, pool)
    if before and before.cluster_id != seen.published.cluster_id:
        raise Failure(
            f"cluster: this stack's nodes are of the cluster {before.name} ({before.cluster_id}), and the kubeconfig is"
            " another's; destroy this stack first"
        )
    return seen


def _ask(config: Kubeconfig, pool: str) -> SeenCluster:
    with direct.connect(config, patience=3) as api:
        return pool_stacks.seen_cluster(api, pool)


def _needed(spec: Spec, pool: str) -> Kubeconfig:
    if not (given := _given(spec, pool)):
        raise Failure(
            "cluster: names no kubeconfig that is there; have the cluster's owners run `kubewright kubeconfig --pool"
            f" {pool}`, and give what it prints as `kubeconfig_file` or in the variable of `kubeconfig_env`"
        )
    return given


def _given(spec: Spec, pool: str) -> Kubeconfig | None:
    assert spec.cluster
    file, variable = spec.cluster.kubeconfig_file, spec.cluster.kubeconfig_env
    key, fix = (
        f"cluster.kubeconfig_{'file' if file else 'env'}",
        f"use what `kubewright kubeconfig --pool {pool}` prints",
    )
    if not (text := _read(file) if file else os.environ.get(variable or "")):
        return None
    try:
        config = Kubeconfig.parse(text)
    except Failure as failure:
        raise Failure(f"{key}: {failure}; {fix}") from None
    if not config.user.startswith(f"{USERS}{pool}:"):
        raise Failure(f"{key}: is not the kubeconfig of the pool {pool}, and may give this stack more rights; {fix}")
    return config


def _read(file: Path) -> bytes:
    if not file.is_file():
        return b""
    try:
        with file.open("rb") as opened:
            return opened.read(MAX_BYTES)
    except OSError as error:
        raise Failure(f"cluster.kubeconfig_file: cannot read {file}: {error.strerror}") from None


def with_cluster(seen: Observed, cluster: SeenCluster) -> Observed:
    """What the cluster publishes reaches the nodes, and most of it shows in no setting."""
    parts = [seen.digests[OF_NODES], cluster.published, cluster.kubeconfig]
    return replace(
        seen,
        cluster=cluster,
        digests={**seen.digests, OF_NODES: hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()},
        last_updates=guards.records_in(cluster.pool.status),
    )


def of_cluster(prior: PriorState, preview: bool) -> dict[str, SeenPool]:
    """A preview opens no SSH connection, so it goes by the administrator's kubeconfig, which may not get through."""
    cluster = StoredCluster(prior)
    with direct.connect(Kubeconfig.parse(cluster.administrator()), 0) if preview else cluster.api(cluster.name) as api:
        return {pool: pool_stacks.seen_pool(api, each.name, pool) for pool, each in prior.pool_stacks.items()}
