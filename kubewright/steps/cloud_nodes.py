"""Proves that the cloud controller has initialised every node. It passes over those without its taint."""

from collections.abc import Collection
from typing import Any

from kubewright.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.api import Api, until

#: The controller sets it when it initialises a node.
FLAVOR_LABEL = "node.kubernetes.io/instance-type"


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        initialise(api, arguments["nodes"], 90 + len(arguments["nodes"]))


def initialise(api: Api, names: Collection[str], seconds: float) -> None:
    """A node that ran before the controller is tainted only now that the controller runs, and not left so."""

    def listed() -> list[Any]:
        return [node for node in api.get("/api/v1/nodes")["items"] if node["metadata"]["name"] in names]

    def waiting() -> list[str]:
        return [node["metadata"]["name"] for node in listed() if nodes.UNINITIALIZED in node["spec"].get("taints", [])]

    tainted = waiting()
    earlier = [node["metadata"]["name"] for node in listed() if FLAVOR_LABEL not in node["metadata"]["labels"]]
    earlier = [name for name in earlier if name not in tainted]
    for name in earlier:
        nodes.set_uninitialized(api, name, True)
    if until(seconds, lambda: not waiting()):
        return
    left = waiting()
    for name in earlier:
        nodes.set_uninitialized(api, name, False)
    selector = "--selector=app=openstack-cloud-controller-manager"
    raise Diagnosis(
        left[0],
        "cloud-controller-silent",
        f"the cloud controller has not initialised {', '.join(left[:10])}",
        cause="it cannot reach the cloud's API from the controllers, or its credential is refused",
        fix="mend what its log says, then run `pulumi up` again",
        evidence=api.kubectl("logs", "--namespace=kube-system", selector, "--tail=20")[1],
    )
