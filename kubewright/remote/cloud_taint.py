"""The taint that asks the cloud controller to initialise a node. It passes over those without it."""

from collections.abc import Collection
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api, until
from kubewright.remote.nodes import UNINITIALIZED, node_path

#: The controller sets it when it initialises a node.
FLAVOR_LABEL = "node.kubernetes.io/instance-type"
#: On a node that ran pods before it was tainted, so that the run after a killed one knows it too.
LATE = "kubewright.io/tainted-late"
SECONDS = 90


def initialise(api: Api, names: Collection[str], seconds: float) -> None:
    """A node that ran before the controller is tainted only now that the controller runs, and not left so."""
    try:
        for node in _listed(api, names):
            if FLAVOR_LABEL not in node["metadata"]["labels"] and not _is_tainted(node):
                _set(api, node["metadata"]["name"], True)
        _await_lifted(api, names, seconds)
    finally:
        for node in _listed(api, names):
            if LATE in node["metadata"].get("annotations", {}):
                _set(api, node["metadata"]["name"], False)


def await_newcomer(api: Api, name: str) -> None:
    """Once the controller has worked, a roll goes on only when the new node takes pods."""
    if api.get(f"/api/v1/nodes?limit=1&labelSelector={FLAVOR_LABEL}")["items"]:
        _await_lifted(api, [name], SECONDS)


def _listed(api: Api, names: Collection[str]) -> list[Any]:
    query = f"?fieldSelector=metadata.name%3D{next(iter(names))}" if len(names) == 1 else ""
    return [node for node in api.get(f"/api/v1/nodes{query}")["items"] if node["metadata"]["name"] in names]


def _is_tainted(node: Any) -> bool:
    return UNINITIALIZED in node["spec"].get("taints", [])


def _await_lifted(api: Api, names: Collection[str], seconds: float) -> None:
    def tainted() -> list[str]:
        return [node["metadata"]["name"] for node in _listed(api, names) if _is_tainted(node)]

    if not until(seconds, lambda: not tainted(), tainted) and (waiting := tainted()):
        selector = "--selector=app=openstack-cloud-controller-manager"
        raise Diagnosis(
            waiting[0],
            "cloud-controller-silent",
            f"the cloud controller has not initialised {', '.join(waiting[:10])}",
            cause="it cannot reach the cloud's API from the controllers, or its credential is refused",
            fix="fix what its log says, then run `pulumi up` again",
            evidence=api.kubectl("logs", "--namespace=kube-system", selector, "--tail=20")[1],
        )


def _set(api: Api, name: str, tainted: bool) -> None:
    def changed(node: Any) -> Any:
        taints = [taint for taint in node["spec"].get("taints", []) if taint != UNINITIALIZED]
        spec = {"taints": [*taints, UNINITIALIZED] if tainted else taints}
        return {"metadata": {"annotations": {LATE: "true" if tainted else None}}, "spec": spec}

    api.update(node_path(name), changed)
