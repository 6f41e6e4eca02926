"""A node's objects in the cluster: its inventory entry, its Node, its token, and draining it."""

import contextlib
import datetime
import json
import math
import secrets
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubewright.base import layout
from kubewright.base.deadline import Deadline
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import budgets
from kubewright.remote.api import Api, conditions, holds, until

MANAGED = "kubewright.io/managed"
#: Set with a cordon of ours, so that an administrator's own is never lifted.
CORDONED = "kubewright.io/cordoned"
#: Keeps pods off a node until the cloud controller has labelled it.
UNINITIALIZED = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}
#: What a new machine's entry lists as its certificates, since an entry without a list admits any.
NO_CREDENTIAL = "none"
#: The key of an entry's disk id.
DISK_ID = "mark"
TOKEN_LIFETIME = datetime.timedelta(minutes=15)


def node_path(name: str) -> str:
    return f"/api/v1/nodes/{name}"


def inventory_path(name: str) -> str:
    return f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps/{name}"


def listed(api: Api, pool: str = "") -> dict[str, Any]:
    """Every Node, or those of one pool, by name."""
    query = f"?labelSelector={layout.POOL_LABEL}%3D{pool}" if pool else ""
    return {node["metadata"]["name"]: node for node in api.get(f"/api/v1/nodes{query}")["items"]}


def is_ready(thing: Mapping[str, Any] | None) -> bool:
    """Of a Node or a pod."""
    return holds(thing, "Ready")


def is_dead(node: Mapping[str, Any] | None) -> bool:
    """Kubernetes has given up hearing from its kubelet."""
    return holds(node, "Ready", "Unknown")


def inventory_entry(name: str, addresses: list[str], disk_id: str) -> dict[str, Any]:
    """With no `credentials`, it admits any certificate of that name."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": layout.NAMESPACE, "labels": {"kubewright.io/inventory": "node"}},
        "data": {"addresses": ",".join(addresses), "dnsNames": name, DISK_ID: disk_id},
    }


def enter_in_inventory(api: Api, name: str, addresses: list[str], disk_id: str) -> None:
    """Also takes away what an earlier machine of this name, or a killed join, left behind."""
    earlier = (api.get(inventory_path(name)) or {}).get("data", {})
    if earlier.get(DISK_ID, disk_id) != disk_id:
        api.delete(node_path(name))
    if "tokenID" in earlier:
        _revoke(api, name, earlier["tokenID"])
    entry = inventory_entry(name, addresses, disk_id)
    if earlier.get(DISK_ID) != disk_id or earlier.get("credentials") == NO_CREDENTIAL:
        entry["data"]["credentials"] = NO_CREDENTIAL
    api.apply(entry)


def describe(
    api: Api,
    name: str,
    address: str,
    labels: Mapping[str, str],
    taints: Sequence[Mapping[str, str]],
    provider_id: str | None,
) -> None:
    """Makes the Node before its kubelet does, so that it never lacks its taints. Others' labels and taints stay."""
    cloud = {"providerID": provider_id} if provider_id else {}
    new = {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [*taints, UNINITIALIZED] if cloud else taints, **cloud},
        # As its kubelet will report them. kube-proxy waits for these, and looks only once a second.
        "status": {"addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}]},
    }
    api.call("POST", "/api/v1/nodes", new, tolerate=[409])
    managed = {"labels": sorted(labels), "taints": [[taint["key"], taint["effect"]] for taint in taints]}

    def described(node: Any) -> Any:
        before = json.loads(node["metadata"].get("annotations", {}).get(MANAGED, '{"labels": [], "taints": []}'))
        ours = before["taints"] + managed["taints"]
        if not cloud and "providerID" in node["spec"]:  # The controller is off again, and nothing would lift it.
            ours.append([UNINITIALIZED["key"], UNINITIALIZED["effect"]])
        others = [taint for taint in node["spec"].get("taints", []) if [taint["key"], taint["effect"]] not in ours]
        metadata = {
            "annotations": {MANAGED: json.dumps(managed)},
            "labels": {**dict.fromkeys(before["labels"]), **labels},
        }
        return {"metadata": metadata, "spec": {"taints": [*others, *taints], **cloud}}

    api.update(node_path(name), described)


def admit_any_certificate(api: Api, name: str) -> None:
    """For kubeadm's kubelet, whose certificate the inventory never had."""
    api.patch(inventory_path(name), {"data": {"credentials": None}}, tolerate=[404])


def disown(api: Api, name: str) -> None:
    """Without its pool's label, an adopted Node gets kubeadm's kube-proxy again."""
    api.patch(node_path(name), {"metadata": {"labels": {layout.POOL_LABEL: None}, "annotations": {MANAGED: None}}})


@contextlib.contextmanager
def token_for(api: Api, name: str, groups: Sequence[str] = ()) -> Iterator[str]:
    """A bootstrap token that the approver takes for this node alone, and only while this block lasts."""
    token_id, secret = (
        "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16)
    )
    expiry = datetime.datetime.now(datetime.UTC) + TOKEN_LIFETIME
    api.patch(inventory_path(name), {"data": {"tokenID": token_id}})
    try:
        api.call(
            "POST",
            "/api/v1/namespaces/kube-system/secrets",
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "type": "bootstrap.kubernetes.io/token",
                "metadata": {"name": f"bootstrap-token-{token_id}", "namespace": "kube-system"},
                "stringData": {
                    "description": f"the join of {name}",
                    "token-id": token_id,
                    "token-secret": secret,
                    "expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ"),
                    "usage-bootstrap-authentication": "true",
                    "auth-extra-groups": ",".join([layout.BOOTSTRAPPERS, *groups]),
                },
            },
            tolerate=[409],  # From an attempt whose answer was lost.
        )
        yield f"{token_id}.{secret}"
    finally:
        _revoke(api, name, token_id)


def _revoke(api: Api, name: str, token_id: str) -> None:
    api.delete(f"/api/v1/namespaces/kube-system/secrets/bootstrap-token-{token_id}")
    api.patch(inventory_path(name), {"data": {"tokenID": None}})


def drain(api: Api, name: str, seconds: int) -> None:
    """Evicts the node's pods within their budgets. If that fails, the node is left as it was found."""
    if api.get(node_path(name)) is None:
        return
    budgets.refuse_overlaps(api, name)
    cordon(api, name)
    options = ["--ignore-daemonsets", "--delete-emptydir-data", "--force"]
    status = 1
    try:
        if _kubelet_is_dead(api, name):  # It would never report that its pods ended.
            options += ["--skip-wait-for-delete-timeout=1", "--grace-period=1"]
        else:  # This counts from the end of a pod's grace period.
            options.append("--skip-wait-for-delete-timeout=30")
        status, said = _evict(api, name, options, seconds)
    finally:
        if status:
            uncordon(api, name)
    if status:
        budgets.refuse_overlaps(api, name)  # One may have come since.
        spent = [
            f"{budget['metadata']['namespace']}/{budget['metadata']['name']}"
            for budget in api.get(budgets.BUDGETS)["items"]
            if not budget["status"]["disruptionsAllowed"] and f'-n "{budget["metadata"]["namespace"]}"' in said
        ]
        raise Diagnosis(
            name,
            "drain-blocked",
            f"it was not drained within {seconds} s, and takes pods again",
            cause=f"the PodDisruptionBudget {', '.join(spent)} allows no eviction" if spent else "a pod does not end",
            fix="add replicas or loosen the budget, or raise the pool's `drain_seconds`; then run `pulumi up` again",
            evidence="\n".join(dict.fromkeys(said.splitlines())),
        )


def _evict(api: Api, name: str, options: Sequence[str], seconds: int) -> tuple[int, str]:
    """Runs kubectl for half the time at a go, and past the time for as long as pods keep leaving."""
    deadline, half = Deadline(seconds, lambda: len(budgets.pods_on(api, name))), math.ceil(seconds / 2)
    while True:
        began = deadline.waited
        status, said = api.kubectl("drain", name, *options, f"--timeout={half}s", waits=half)
        if not status or deadline.waited - began < half or deadline.passed():
            return status, said


def _kubelet_is_dead(api: Api, name: str) -> bool:
    """A kubelet that cannot be reached may still end its pods in good order. It is dead once it is silent too."""
    path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}"
    if (lease := api.get(path)) is None:
        return _kubelet_health(api, name)[0] != 200

    def alive() -> bool:
        return _kubelet_health(api, name)[0] == 200 or (api.get(path) or lease)["spec"] != lease["spec"]

    given_up = is_dead(api.get(node_path(name)))
    # A kubelet renews its lease four times within the lease's duration.
    return not until(3 if given_up else lease["spec"]["leaseDurationSeconds"] * 0.6, alive)


def cordon(api: Api, name: str) -> None:
    if (node := api.get(node_path(name))) and not node["spec"].get("unschedulable"):
        api.patch(node_path(name), {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}})


def uncordon(api: Api, name: str) -> None:
    if CORDONED in (api.get(node_path(name)) or {}).get("metadata", {}).get("annotations", {}):
        api.patch(node_path(name), {"metadata": {"annotations": {CORDONED: None}}, "spec": {"unschedulable": None}})


def awaits_network(api: Api, network: str | None) -> bool:
    """Whether the user is to bring the pod network, and has not yet."""
    return network == "optional" and not any(map(is_ready, listed(api).values()))


def await_ready(api: Api, name: str, version: str, network_optional: bool = False) -> None:
    """Ready at this version, and answering the API server over verified TLS, as `kubectl logs` needs."""

    def reports_ready() -> bool:
        node = api.get(node_path(name))
        lacks_network = any("NetworkPluginNotReady" in each.get("message", "") for each in conditions(node))
        ready = is_ready(node) or (network_optional and lacks_network)
        return ready and node["status"]["nodeInfo"]["kubeletVersion"].startswith(f"v{version}")

    def reasons() -> list[object]:
        return [(each["status"], each.get("message")) for each in conditions(api.get(node_path(name)))]

    if not until(120, reports_ready, reasons):
        found, fix = conditions(api.get(node_path(name))), "run `kubewright doctor`"
        evidence = "\n".join(f"{each['type']}={each['status']}: {each.get('message')}" for each in found)
        raise Diagnosis(name, "node-not-ready", "its kubelet runs but is not Ready", fix=fix, evidence=evidence)
    if not until(15, lambda: _kubelet_health(api, name)[0] == 200):
        raise Diagnosis(
            name,
            "kubelet-unreachable",
            f"the API server on {api.name} cannot reach its kubelet",
            cause=f"a firewall or security group blocks port {layout.KUBELET_PORT} from the controllers",
            fix="open it, then run `pulumi up` again",
            evidence=_kubelet_health(api, name)[1],
        )


def _kubelet_health(api: Api, name: str) -> tuple[int, str]:
    return api.request("GET", f"{node_path(name)}/proxy/healthz?timeout=5s")
