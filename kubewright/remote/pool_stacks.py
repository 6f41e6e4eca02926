"""Reads what a cluster has published for a pool's stack, and reads and writes that pool's status."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes
from kubewright.remote.api import Api
from kubewright.render import pool_stacks
from kubewright.state.pool_stacks import PoolStatus, Published, SeenCluster, SeenNode, SeenPool


def published(api: Api, pool: str) -> tuple[Published, str]:
    """With the pool's newest kubeconfig."""
    path = f"/api/v1/namespaces/{layout.pool_namespace(pool)}/secrets/{pool_stacks.PUBLISHED}"
    if not (secret := api.call("GET", path, tolerate=[401, 403, 404])):
        raise Diagnosis(
            api.name,
            "pool-not-admitted",
            f"the cluster does not take this kubeconfig for the pool {pool}",
            cause="it has expired, the pool's `generation` was raised, or the cluster no longer lists the pool",
            fix=f"have the cluster's owners run `kubewright kubeconfig --pool {pool}`, and name that under `cluster`",
        )
    texts = {key: base64.b64decode(text) for key, text in secret["data"].items()}
    return msgspec.json.decode(texts["published"], type=Published), texts["kubeconfig"].decode()


def seen_cluster(api: Api, pool: str) -> SeenCluster:
    settings, kubeconfig = published(api, pool)
    own, page = seen_pool(api, settings.name, pool), api.get("/api/v1/nodes?limit=1")
    total = len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
    return SeenCluster(settings, kubeconfig, own, total - len(own.nodes))


def seen_pool(api: Api, cluster: str, pool: str) -> SeenPool:
    listed = {
        name: SeenNode(node["status"]["nodeInfo"]["kubeletVersion"].removeprefix("v"), nodes.is_ready(node))
        for name, node in nodes.listed(api, pool).items()
        if name.startswith(layout.node_prefix(cluster, pool))
    }
    return SeenPool(_status(api.get(_status_path(pool))), listed)


def change_status(api: Api, pool: str, change: Callable[[PoolStatus], PoolStatus]) -> None:
    """`change` may raise. It is asked again if another has written in between."""

    def patch(held: Any) -> Any:
        return {"data": {"status": msgspec.json.encode(change(_status(held))).decode()}}

    api.update(_status_path(pool), patch)


def free(api: Api, pool: str) -> None:
    change_status(api, pool, lambda _: PoolStatus())


def _status_path(pool: str) -> str:
    return f"/api/v1/namespaces/{layout.pool_namespace(pool)}/configmaps/{pool_stacks.STATUS}"


def _status(held: Any) -> PoolStatus:
    try:
        return msgspec.json.decode((held or {}).get("data", {}).get("status", "{}"), type=PoolStatus)
    except msgspec.DecodeError:  # Another team writes it, and must not be able to break the cluster's runs.
        return PoolStatus(owner="unknown")
