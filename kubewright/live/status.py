"""What runs where, and until when its certificates last."""

import re
from typing import Any

from cryptography import x509

from kubewright.base.errors import Failure
from kubewright.live.stack import LiveCluster, built
from kubewright.remote import nodes


def status(cluster: LiveCluster) -> dict[str, Any]:
    try:
        with cluster.api() as api:
            listed = nodes.listed(api)
    except Failure:
        listed = None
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
