"""What the API says of the nodes: their conditions, those that the state lacks, and their certificate requests."""

from collections.abc import Iterator
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.layout import node_prefix
from kubewright.live.stack import LiveCluster
from kubewright.remote import nodes
from kubewright.remote.api import Api, conditions, holds
from kubewright.steps import inventory

#: By condition: what the node is short of, and what helps.
PRESSURES = {
    "MemoryPressure": ("memory", "give its pods memory limits, move some away, or use larger machines"),
    "DiskPressure": ("disk space or inodes", "free some on the file systems of /var/lib, or use larger disks"),
    "PIDPressure": ("process ids", "end the pod that takes them, and set the kubelet's `podPidsLimit`"),
}


def own(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    listed = nodes.listed(api)
    for name in sorted(cluster.targets):
        node, repair = listed.get(name), f"`kubewright repair {name}`"
        if cluster.role(name) in ("control-plane", "worker") and not nodes.is_ready(node):
            seen, fix = "it is not Ready" if node else "it has no Node", f"start it, or run {repair}"
            yield Diagnosis(name, "node-not-ready", seen, fix=fix, evidence=_message(node, "Ready"))
        for condition, (scarce, fix) in PRESSURES.items():
            if holds(node, condition):
                seen, cause = f"it has {condition}, so it evicts pods and refuses new ones", f"it is short of {scarce}"
                yield Diagnosis(name, "node-pressure", seen, cause=cause, fix=fix, evidence=_message(node, condition))
        if node and node["spec"].get("unschedulable") and nodes.CORDONED in node["metadata"].get("annotations", {}):
            yield Diagnosis(
                name,
                "node-cordoned",
                "kubewright has cordoned it, so it takes no pods",
                cause="a run that drained it was broken off, or is still running",
                fix=f"finish that run with `pulumi up`; if you have taken its change back, run {repair}",
            )


def strangers(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    own, elsewhere = cluster.prior.published, cluster.prior.pool_stacks.values()

    def is_unknown(name: str) -> bool:
        if own:
            return name.startswith(node_prefix(own.name, own.pool)) and name not in cluster.targets
        return name not in cluster.targets and not any(
            name.startswith(node_prefix(it.name, it.pool)) for it in elsewhere
        )

    entered = inventory.disk_ids(api).keys()
    yield from map(inventory.not_in_the_state, sorted(filter(is_unknown, entered)))
    for name in sorted(filter(is_unknown, nodes.listed(api).keys() - entered)):
        yield Diagnosis(
            name,
            "node-not-in-state",
            "it has a Node, and is in neither the state nor the cluster's inventory",
            cause="the Node was made by hand or by another tool, or a removed machine has left it behind",
            fix=f"run `kubectl delete node {name}`; a machine that is to stay belongs in the cluster file",
        )


def requests(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    for request in api.get("/apis/certificates.k8s.io/v1/certificatesigningrequests")["items"]:
        metadata = request["metadata"]
        reason = metadata.get("annotations", {}).get("kubewright.io/not-approved")
        if reason and not conditions(request):
            yield Diagnosis(
                cluster.name,
                "csr-not-approved",
                f"the request {metadata['name']} of {request['spec']['username']} does not match the inventory",
                cause=reason,
                fix="list an address that you gave the node in its pool's `extra_addresses`; otherwise find out who"
                f" sent it, and remove it with `kubectl delete csr {metadata['name']}`",
            )


def _message(node: Any, condition: str) -> str:
    return "".join(each.get("message", "") for each in conditions(node) if each["type"] == condition)
