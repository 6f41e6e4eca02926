"""What runs where, and until when its certificates last."""

import datetime
import re
from typing import Any

from cryptography import x509

from kubewright.base.errors import Failure
from kubewright.lifecycle.pool_stacks import behind
from kubewright.live.stack import LiveCluster
from kubewright.remote import nodes, pool_stacks, reconciler
from kubewright.state.pool_stacks import Published, SeenPool
from kubewright.state.reconciler import Status
from kubewright.steps.stored_cluster import built


def status(cluster: LiveCluster) -> dict[str, Any]:
    published = [each for _, each in sorted(cluster.prior.pool_stacks.items())]
    try:
        with cluster.api() as api:
            listed = nodes.listed(api)
            pools = [_pool_stack(it, pool_stacks.seen_pool(api, it.name, it.pool)) for it in published]
            reconciled = reconciler.read_status(api, cluster.prior.own_pool)
    except Failure:
        reconciled = Status()
        listed, pools = None, [{"name": each.pool} for each in published]
    inspected = cluster.on_every_machine(lambda shell: shell.agent("inspect"))
    authorities = {
        name: x509.load_pem_x509_certificate(outputs["certPem"].encode()).not_valid_after_utc.isoformat()
        for name, outputs in sorted(cluster.prior.tls.items())
        if re.fullmatch(r"[a-z-]+-ca-\d+", name)
    }
    return {
        "name": cluster.name,
        "api_endpoint": cluster.prior.smoke_test and cluster.prior.smoke_test.endpoint,
        "api_answers": listed is not None,
        "nodes": [_node(cluster, name, seen, (listed or {}).get(name)) for name, seen in inspected.items()],
        "authorities_expire": authorities,
        "pool_stacks": pools,
        "reconciler": _reconciler(reconciled),
    }


def _reconciler(seen: Status) -> dict[str, Any] | None:
    last_run = datetime.datetime.fromtimestamp(int(seen.last_run), datetime.UTC).isoformat()
    return {"last_run": last_run, "last_action": seen.last_action or None, "held": seen.held} if seen.last_run else None


def _pool_stack(published: Published, seen: SeenPool) -> dict[str, Any]:
    return {
        "name": published.pool,
        "nodes": len(seen.nodes),
        "ready": sum(node.ready for node in seen.nodes.values()),
        "versions": sorted({node.version for node in seen.nodes.values()} - {""}),
        "last_update": seen.status.update.time or None,
        "lacks": behind(published, seen.status.applied) if seen.in_use else [],
    }


def _node(cluster: LiveCluster, name: str, seen: Any, node: dict[str, Any] | None) -> dict[str, Any]:
    if isinstance(seen, Failure):
        state, seen = "Unreachable", {}
    elif seen["faults"]:
        state = "Faulty"
    elif cluster.role(name) in ("control-plane", "worker"):
        state = "Ready" if nodes.is_ready(node) else "NotReady"
    else:
        state = "Running"
    return {
        "name": name,
        "role": cluster.role(name),
        "address": built(cluster.prior.nodes[name].contact).address,
        "state": state,
        "version": node and node["status"]["nodeInfo"]["kubeletVersion"].removeprefix("v"),
        "etcd": ("leader" if seen["etcd"]["leader"] else "member") if "etcd" in seen else None,
        "certificates_expire": min((end for _, end in seen.get("validity", {}).values()), default=None),
    }
