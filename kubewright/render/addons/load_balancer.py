"""MetalLB in layer 2 mode: one node answers ARP for each Service's address."""

from typing import Any

from kubewright.catalog.charts import CHARTS
from kubewright.render.addons import pods
from kubewright.render.addons.release import Release
from kubewright.spec import load_balancer
from kubewright.spec.model import Spec

RELEASE, NAMESPACE = "load-balancer", "metallb-system"
POOL = "kubewright"
API = f"/apis/metallb.io/v1beta1/namespaces/{NAMESPACE}"


def release(spec: Spec) -> Release:
    def part(name: str) -> pods.Values:
        return {
            "image": {**pods.image(pods.own_image(spec, f"metallb-{name}")), "pullPolicy": "IfNotPresent"},
            "readinessProbe": {"initialDelaySeconds": 1, "periodSeconds": 2, **pods.PATIENT},
            # The speaker has no startup probe without FRR.
            "livenessProbe": {**pods.PATIENT, "failureThreshold": 12},
            "resources": {"requests": {"cpu": "10m", "memory": "48Mi"}},
            "podAnnotations": pods.annotations(spec),
        }

    seccomp = {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}
    values = {
        "fullnameOverride": "metallb",
        "controller": part("controller")
        | seccomp
        | {"tolerations": pods.tolerations(spec), "priorityClassName": "system-cluster-critical"},
        # With `externalTrafficPolicy: Local`, only a node that runs the Service's pod can answer, whatever its taints.
        "speaker": part("speaker")
        | seccomp
        | {"tolerations": [{"operator": "Exists"}], "priorityClassName": "system-node-critical"},
        "frrk8s": {"enabled": False},
        # The webhook serves only once the kubelet has brought the pod its certificate, a minute or so after the start.
        "crds": {"validationFailurePolicy": "Ignore"},
    }
    addresses = [str(each.trimmed()) for each in load_balancer.ranges(spec)]
    return Release(RELEASE, NAMESPACE, CHARTS["load-balancer"], values, addresses=tuple(addresses))


def pool(addresses: list[str]) -> list[dict[str, Any]]:
    """The chart has no values for these two."""
    specs = {
        "IPAddressPool": {"addresses": addresses, "avoidBuggyIPs": True},
        "L2Advertisement": {"ipAddressPools": [POOL]},
    }
    metadata = {"name": POOL, "namespace": NAMESPACE}
    return [
        {"apiVersion": "metallb.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec}
        for kind, spec in specs.items()
    ]
