"""local-path-provisioner's release is done once a pod has written to a new volume."""

import secrets
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.local_volumes import VOLUMES
from kubewright.render.addons.local_storage import NAMESPACE, RELEASE
from kubewright.steps.addons import classes

LABEL = "kubewright.io/volume-test"
OTHER_NODES = "DEFAULT_PATH_FOR_NON_LISTED_NODES"
BASE = f"/api/v1/namespaces/{NAMESPACE}"


def prepare(api: Api, values: dict[str, Any]) -> None:
    if values["storageClass"].get("defaultClass") and values["storageClass"].get("create", True):
        classes.refuse_second_default(api, RELEASE, "StorageClass", "storageClass.defaultClass")


def verify(api: Api, values: dict[str, Any], seconds: int) -> None:
    name = values["storageClass"].get("name", "local-path")
    if not api.get(f"/apis/storage.k8s.io/v1/storageclasses/{name}"):
        return  # The user's values make classes of their own.
    pod = _writer(f"volume-test-{secrets.token_hex(3)}", name, values)

    def ended() -> dict[str, int] | None:
        states = [each["state"] for each in api.get(path_of(pod))["status"].get("containerStatuses", [])]
        return next((state["terminated"] for state in states if "terminated" in state), None)

    _clear(api)
    try:
        api.apply(pod)
        if (until(seconds, ended) or {}).get("exitCode") != 0:
            events = api.get(f"{BASE}/events?fieldSelector=type%3DWarning")["items"]
            status, log = api.request("GET", f"{path_of(pod)}/log?tailLines=5")
            raise Diagnosis(
                RELEASE,
                "addon-not-ready",
                f"a test pod could not write to a new volume of the class {name}",
                fix="fix what is said below, then run `pulumi up` again",
                evidence="\n".join([*(event["message"] for event in events), log if status == 200 else ""]),
            )
    finally:
        _clear(api)


def _clear(api: Api) -> None:
    """The claims go with their pods, and their volumes too, even if the class retains others."""
    for claim in api.get(f"{BASE}/persistentvolumeclaims?labelSelector={LABEL}")["items"]:
        if volume := claim["spec"].get("volumeName"):
            api.patch(f"{VOLUMES}/{volume}", {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}, [404])
    api.delete(f"{BASE}/pods?labelSelector={LABEL}")


def _placement(values: dict[str, Any]) -> dict[str, Any]:
    """On a node that has a folder for volumes: the user's `nodePathMap` may leave some without."""
    paths = {each["node"]: each.get("paths") for each in values.get("nodePathMap") or ()}
    everywhere = bool(paths.pop(OTHER_NODES, not paths))
    named = [node for node, has in paths.items() if bool(has) != everywhere]
    if not named:
        return {"tolerations": values["tolerations"]}
    rule = {"key": "kubernetes.io/hostname", "operator": "NotIn" if everywhere else "In", "values": named}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    tolerations = values["tolerations"] if everywhere else [{"operator": "Exists"}]
    return {"tolerations": tolerations, "affinity": {"nodeAffinity": required}}


def _writer(name: str, storage_class: str, values: dict[str, Any]) -> dict[str, Any]:
    labels = {LABEL: "true"}
    claim = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Mi"}},
    }
    container = {
        "name": "write",
        "image": "{repository}:{tag}".format_map(values["helperImage"]),
        "imagePullPolicy": "IfNotPresent",
        "command": ["/bin/sh", "-c", "echo written >/data/test"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    template = {"metadata": {"labels": labels}, "spec": claim}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            **_placement(values),
            "securityContext": {"runAsUser": 65535, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}],
        },
    }
