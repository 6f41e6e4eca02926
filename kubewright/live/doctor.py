"""The checks of every step, on a live cluster. Nothing is changed."""

import datetime
import re
from collections.abc import Iterator
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import policies
from kubewright.live.stack import LiveCluster
from kubewright.remote import inventory, nodes, removed
from kubewright.remote.api import Api
from kubewright.remote.shell import Shell
from kubewright.steps import contact

#: The share of a certificate's life below which its renewal is overdue. Kubelets renew by the last tenth.
OVERDUE = 0.08


def findings(cluster: LiveCluster) -> list[dict[str, str]]:
    def examine(shell: Shell) -> tuple[list[str], dict[str, Any]]:
        reports = [str(found) for found in contact.examine(shell, cluster.arguments(f"{shell.name}/contact"))[1]]
        if cluster.memory.outputs(f"{shell.name}/install") is None:
            return reports, {}
        seen = shell.agent("inspect")
        return [*reports, *(fault["report"] for fault in seen["faults"]), *map(str, _expiring(shell.name, seen))], seen

    reports = [str(removed.complaint(host["target"], host["reason"])) for host in removed.not_cleaned(cluster.memory)]
    etcd_ids = {}
    for node, result in cluster.on_every_machine(examine).items():
        if isinstance(result, Failure):
            reports.append(str(result))
            continue
        reports += result[0]
        if "etcd" in result[1]:
            etcd_ids[node] = result[1]["etcd"]["cluster_id"]
    if len(set(etcd_ids.values())) > 1:
        evidence = "\n".join(f"{node}: {cluster_id}" for node, cluster_id in etcd_ids.items())
        fix = "keep the members with the right data, and replace the others"
        reports.append(
            str(Diagnosis("etcd", "etcd-split", "its members are in different clusters", fix=fix, evidence=evidence))
        )
    try:
        with cluster.api() as api:
            reports += map(str, _in_the_api(cluster, api))
            reports += map(str, policies.problems(cluster, api))
    except Failure as failure:
        reports.append(str(failure))
    return [_finding(report) for report in reports]


def _finding(report: str) -> dict[str, str]:
    code = re.search(r"\[([a-z-]+)\]$", report.partition("\n")[0])
    return {"node": report.partition(":")[0], "code": code[1] if code else "step-failed", "report": report}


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
    for name in sorted(inventory.marks(api).keys() - cluster.targets.keys()):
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
