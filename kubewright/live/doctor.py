"""The checks of every step, on a live cluster. Nothing is changed."""

import datetime
from collections.abc import Iterator
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import policies
from kubewright.live.stack import LiveCluster
from kubewright.remote import nodes
from kubewright.remote.api import Api
from kubewright.remote.shell import Shell
from kubewright.steps import contact, existing_host, inventory

#: The share of a certificate's life below which its renewal is overdue. Kubelets renew by the last tenth.
OVERDUE = 0.08
Finding = dict[str, str]


def findings(cluster: LiveCluster) -> list[Finding]:
    def examine(shell: Shell) -> tuple[list[Finding], dict[str, Any]]:
        node = cluster.prior.nodes[shell.name]
        assert node.contact and node.setup
        found = list(map(_finding, contact.examine(shell, node.contact, node.setup)[1]))
        if not node.staged:  # It may have no agent yet.
            return found, {}
        seen = shell.agent("inspect")
        found += ({"node": shell.name, "code": fault["code"], "report": fault["report"]} for fault in seen["faults"])
        return [*found, *map(_finding, _expiring(shell.name, seen))], seen

    found = [_finding(existing_host.not_cleaned(host)) for host in cluster.prior.hosts_not_cleaned]
    etcd_ids = {}
    for name, result in cluster.on_every_machine(examine).items():
        if isinstance(result, Failure):
            found.append(_finding(result, name))
            continue
        found += result[0]
        if "etcd" in result[1]:
            etcd_ids[name] = result[1]["etcd"]["cluster_id"]
    if len(set(etcd_ids.values())) > 1:
        evidence = "\n".join(f"{name}: {cluster_id}" for name, cluster_id in etcd_ids.items())
        seen, fix = (
            "its members are in different clusters",
            "keep the members with the right data, and replace the others",
        )
        found.append(_finding(Diagnosis("etcd", "etcd-split", seen, fix=fix, evidence=evidence)))
    try:
        with cluster.api() as api:
            found += map(_finding, _in_the_api(cluster, api))
            found += map(_finding, policies.problems(cluster, api))
    except Failure as failure:
        found.append(_finding(failure, cluster.name))
    return found


def _finding(failure: Failure, node: str = "") -> Finding:
    node, code = (failure.node, failure.code) if isinstance(failure, Diagnosis) else (node, "step-failed")
    return {"node": node, "code": code, "report": str(failure)}


def _expiring(node: str, seen: dict[str, Any]) -> Iterator[Diagnosis]:
    now = datetime.datetime.now(datetime.UTC)
    spans = {path: [*map(datetime.datetime.fromisoformat, span)] for path, span in seen["validity"].items()}
    if overdue := {path: end for path, (start, end) in spans.items() if end - now < (end - start) * OVERDUE}:
        evidence = "\n".join(f"{path}: {end:%Y-%m-%d %H:%M} UTC" for path, end in overdue.items())
        fix = f"run `pulumi up`; for a kubelet's own, `kubewright repair {node}`"
        yield Diagnosis(
            node, "certificate-expiring", "certificates are at or past their end", fix=fix, evidence=evidence
        )


def _in_the_api(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    listed = {node["metadata"]["name"]: node for node in api.get("/api/v1/nodes")["items"]}
    for name in sorted(cluster.targets):
        if cluster.role(name) in ("control-plane", "worker") and not nodes.is_ready(listed.get(name)):
            seen = "it is not Ready" if name in listed else "it has no Node"
            yield Diagnosis(name, "node-not-ready", seen, fix=f"start it, or run `kubewright repair {name}`")
    for name in sorted(inventory.disk_ids(api).keys() - cluster.targets.keys()):
        yield inventory.not_in_the_state(name)
    for request in api.get("/apis/certificates.k8s.io/v1/certificatesigningrequests")["items"]:
        metadata = request["metadata"]
        reason = metadata.get("annotations", {}).get("kubewright.io/not-approved")
        if reason and not request["status"].get("conditions"):
            yield Diagnosis(
                cluster.name,
                "csr-not-approved",
                f"the request {metadata['name']} of {request['spec']['username']} does not match the inventory",
                cause=reason,
                fix=f"find out who sent it; `kubectl delete csr {metadata['name']}` removes it",
            )
