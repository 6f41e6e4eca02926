"""What the values of several charts share."""

from typing import Any

from kubewright.catalog import versions
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.spec.resolve import CONTROL_PLANE_TAINT

Values = dict[str, Any]

#: What a node carries until it has a pod network and the cloud controller has seen it.
NEW_NODE_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
)
#: For a probe, so that a busy node does not fail it.
PATIENT = {"timeoutSeconds": 5, "failureThreshold": 6}
#: A container's `securityContext`.
RESTRICTED = {
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def tolerations(spec: Spec, *more: str) -> list[Values]:
    """Lets a pod run on the controllers. Never every taint: it would come back to a node that is being drained."""
    own = [taint.key for node in spec.controllers for taint in node.taints]
    return [{"key": key, "operator": "Exists"} for key in dict.fromkeys([CONTROL_PLANE_TAINT.key, *own, *more])]


def annotations(spec: Spec) -> dict[str, str]:
    return {"kubewright.io/started-with": rotation.started_with(spec)}


def own_image(spec: Spec, program: str) -> str:
    """One of those that every node has."""
    return versions.image_name(versions.artifact(f"{program}-image", spec.kubernetes.version))


def image(reference: str) -> Values:
    repository, _, tag = reference.rpartition(":")
    return {"repository": repository, "tag": tag}
