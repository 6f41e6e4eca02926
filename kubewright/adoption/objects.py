"""The objects of kubeadm's that an adoption changes, puts back, or deletes at its end."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from kubewright.base import layout
from kubewright.remote import manifests, nodes
from kubewright.remote.api import FIELD_MANAGER, Api, Object, path_of
from kubewright.render import rbac

SYSTEM = "namespaces/kube-system"
KUBE_PROXY = f"/apis/apps/v1/{SYSTEM}/daemonsets/kube-proxy"
ORIGINALS = nodes.inventory_path(layout.ORIGINALS)
_RBAC = f"/apis/{rbac.GROUP}/v1"
#: `kubeadm:cluster-admins` and `cluster-info` stay, since kubeconfigs and other programs rely on them.
KUBEADMS = (
    KUBE_PROXY,
    *(f"/api/v1/{SYSTEM}/configmaps/{name}" for name in ("kube-proxy", "kubeadm-config", "kubelet-config")),
    f"/api/v1/{SYSTEM}/serviceaccounts/kube-proxy",
    f"/api/v1/{SYSTEM}/secrets/kubeadm-certs",
    f"{_RBAC}/clusterroles/kubeadm:get-nodes",
    *(
        f"{_RBAC}/clusterrolebindings/kubeadm:{name}"
        for name in (
            "get-nodes",
            "kubelet-bootstrap",
            "node-autoapprove-bootstrap",
            "node-autoapprove-certificate-rotation",
            "node-proxier",
        )
    ),
    *(
        f"{_RBAC}/{SYSTEM}/{kind}/{name}"
        for kind in ("roles", "rolebindings")
        for name in ("kube-proxy", "kubeadm:kubeadm-certs", "kubeadm:kubelet-config", "kubeadm:nodes-kubeadm-config")
    ),
)


def prepare(api: Api, dns: Sequence[Object]) -> None:
    """`dns` are kubewright's objects for CoreDNS, most of which have the names of kubeadm's."""
    if api.get(ORIGINALS) is None:
        found = {path: api.get(path) for path in (KUBE_PROXY, *map(path_of, dns))}
        kept = {path: live and manifests.as_written(live, "annotations") for path, live in found.items()}
        metadata = {"name": layout.ORIGINALS, "namespace": layout.NAMESPACE}
        api.apply(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"objects": json.dumps(kept)}}
        )
    api.update(KUBE_PROXY, _off_kubewrights_nodes)
    for body in dns:
        if body["kind"] == "Service":  # The first kubelet of kubewright's gives its pods this address.
            api.apply(body)
        elif body["kind"] == "Deployment":
            api.update(path_of(body), _as_kubewrights)


def _off_kubewrights_nodes(daemon_set: Any) -> Any:
    """The pods on the other nodes stay as they are."""
    rule, required = (
        {"key": layout.POOL_LABEL, "operator": "DoesNotExist"},
        "requiredDuringSchedulingIgnoredDuringExecution",
    )
    affinity = daemon_set["spec"]["template"]["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get(required, {}).get("nodeSelectorTerms", [{}])
    for term in terms:
        term["matchExpressions"] = [*(each for each in term.get("matchExpressions", ()) if each != rule), rule]
    pod = {"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}}
    return {"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}, "template": {"spec": pod}}}


def _as_kubewrights(live: Any) -> Any:
    """So that kubewright's next apply drops the fields that kubeadm set and it does not."""
    entries = live["metadata"]["managedFields"]
    fields: dict[str, Any] = {}
    for entry in (each for each in entries if each.get("subresource") != "status"):
        fields = _union(fields, entry["fieldsV1"])
    own = {"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    return {"metadata": {"managedFields": [own | {"fieldsV1": fields}]}}


def _union(one: Object, other: Object) -> dict[str, Any]:
    return {key: _union(one.get(key, {}), other.get(key, {})) for key in {*one, *other}}


def runs_kube_proxy(api: Api, node: str) -> bool:
    pods = api.get(f"/api/v1/{SYSTEM}/pods?labelSelector=k8s-app%3Dkube-proxy&fieldSelector=spec.nodeName%3D{node}")
    return any(nodes.is_ready(pod) and "deletionTimestamp" not in pod["metadata"] for pod in pods["items"])


def originals(api: Api) -> dict[str, Any]:
    """By path. One that was not there is None."""
    return dict(json.loads((api.get(ORIGINALS) or {}).get("data", {}).get("objects", "{}")))


def put_back(api: Api, path: str, original: Any) -> None:
    if original is None:
        api.delete(path)
    elif api.call("PUT", path, original, tolerate=[404]) is None:
        api.call("POST", path.rpartition("/")[0], original)


def delete_kubeadms(api: Api) -> None:
    """With them go its ways to let in a node that the cluster file does not list."""
    tokens = f"/api/v1/{SYSTEM}/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken"
    for token in api.get(tokens)["items"]:
        if any(
            b"kubeadm" in base64.b64decode(token["data"].get(key, "")) for key in ("auth-extra-groups", "description")
        ):
            api.delete(f"/api/v1/{SYSTEM}/secrets/{token['metadata']['name']}")
    for path in (*KUBEADMS, ORIGINALS):
        api.delete(path)
