"""The RuntimeClass that sends pods to the nodes whose containerd has its handler."""

from kubewright.render.rbac import Manifest
from kubewright.spec.model import RuntimeClass
from kubewright.spec.resolve import RUNTIME_LABEL


def manifest(name: str, runtime: RuntimeClass) -> Manifest:
    return {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": name},
        "handler": name,
        "scheduling": {"nodeSelector": {f"{RUNTIME_LABEL}{name}": "true"}},
        **({"overhead": {"podFixed": runtime.overhead}} if runtime.overhead else {}),
    }
