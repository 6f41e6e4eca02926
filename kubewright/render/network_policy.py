"""NetworkPolicy: the units that enforce it, and what refuses it where nothing does."""

from kubewright.base import layout
from kubewright.render import smoke_test, units
from kubewright.render.files import File
from kubewright.render.rbac import Manifest, admission_policy
from kubewright.render.view import View
from kubewright.spec.model import Spec

COMPILER = "kubewright-policy-compiler.service"
ENFORCER = "kubewright-network-policy.service"
POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
REFUSAL = "kubewright-network-policy-not-enforced"
NOT_ENFORCED = "the pod network has not been seen to enforce NetworkPolicy"
FIX = "install a pod network that enforces policies, then run `kubewright smoke-test`"


def is_built_in(spec: Spec) -> bool:
    """Both networks put pods on the bridge cni0, and enforce nothing themselves."""
    return spec.network.plugin in ("builtin", "flannel")


def compiler(view: View) -> list[File]:
    """It goes by the approver's certificate, which is on the same disk under the same user."""
    return [units.service(COMPILER, view.agent("policy-compiler"), units.AS_APPROVER)] if is_built_in(view.spec) else []


def enforcer(view: View) -> list[File]:
    if not is_built_in(view.spec):
        return []
    flags = {**units.AS_KUBELET, "pods": view.spec.network.pods}
    return [units.service(ENFORCER, view.agent("network-policy"), flags, extra=units.loaded_before("kubelet.service"))]


def refusal() -> list[Manifest]:
    """A policy that exists can still be labelled and deleted, and the smoke test can still try its own."""
    rule = {
        "apiGroups": ["networking.k8s.io"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["networkpolicies"],
    }
    own = f"request.namespace == '{layout.NAMESPACE}' && '{smoke_test.LABEL}' in object.metadata.?labels.orValue({{}})"
    validation = {
        "expression": f"(oldObject != null && object.spec == oldObject.spec) || ({own})",
        "message": f"{NOT_ENFORCED}, so this policy would protect nothing; {FIX}",
        "reason": "Forbidden",
    }
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    return admission_policy(REFUSAL, spec)
