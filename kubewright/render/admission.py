"""Pod Security's defaults, for namespaces whose labels name no level."""

from kubewright.base import layout
from kubewright.render.addons import builtin
from kubewright.render.files import File, private, structured
from kubewright.spec.model import Spec

CONFIG = f"{layout.KUBERNETES}/admission.yaml"
#: Where Calico's operator runs the pods that its chart does not hold.
CALICO = ("calico-system", "calico-apiserver")


def flags(spec: Spec) -> dict[str, str]:
    return {"admission-control-config-file": CONFIG} if spec.kubernetes.pod_security else {}


def files(spec: Spec, unit: str) -> list[File]:
    if not (wanted := spec.kubernetes.pod_security):
        return []
    # Without a warning, a Deployment is accepted and then silently gets no pod.
    levels = {"enforce": wanted.enforce, "warn": wanted.warn or wanted.enforce, "audit": wanted.audit or wanted.enforce}
    configuration = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {**levels, **{f"{mode}-version": wanted.version for mode in levels}},
        "exemptions": {"namespaces": sorted({*own_namespaces(spec), *wanted.exempt_namespaces})},
    }
    whole = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": configuration}],
    }
    return [private(CONFIG, structured(whole), unit)]


def own_namespaces(spec: Spec) -> set[str]:
    """Networks, storage drivers and load balancers need the host, which no standard but `privileged` allows."""
    of_addons = (release.namespace for release in builtin.releases(spec, ""))
    return {"kube-system", layout.NAMESPACE, *of_addons, *(CALICO if spec.network.plugin == "calico" else ())}
