"""Who may do what: the approver, joining nodes, nodes' daemons, the API server and administrators."""

from collections.abc import Sequence
from typing import Any

from kubewright.base import layout
from kubewright.base.tags import cluster_annotation

Manifest = dict[str, Any]
GROUP = "rbac.authorization.k8s.io"

ADMINS = "kubewright:admins"
APPROVER = "kubewright:approver"
ENFORCER = "kubewright:policy-enforcer"
KUBELET_CLIENT = "kube-apiserver-kubelet-client"
#: The ConfigMap that is all that nodes learn of NetworkPolicies, and of other nodes' pods.
COMPILED_POLICIES = "network-policy.compiled"


def rule(group: str, resources: Sequence[str], verbs: Sequence[str], **more: Sequence[str]) -> Manifest:
    return {"apiGroups": [group], "resources": resources, "verbs": verbs, **more}


def role(name: str, rules: Sequence[Manifest], **namespace: str) -> Manifest:
    kind = "Role" if namespace else "ClusterRole"
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": {"name": name, **namespace}, "rules": rules}


def binding(name: str, role_name: str, holder: Manifest, **namespace: str) -> Manifest:
    kind = "Role" if namespace else "ClusterRole"
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": f"{kind}Binding",
        "metadata": {"name": name, **namespace},
        "roleRef": {"apiGroup": GROUP, "kind": kind, "name": role_name},
        "subjects": [holder],
    }


def subject(kind: str, name: str) -> Manifest:
    return {"apiGroup": GROUP, "kind": kind, "name": name}


def admission_policy(name: str, spec: Manifest) -> list[Manifest]:
    """With the binding that enforces it."""
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    enforced = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {**head, "kind": "ValidatingAdmissionPolicy", "spec": spec},
        {**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": enforced},
    ]


def objects(cluster_id: str) -> list[Manifest]:
    """Neither `nodeclient` nor `selfnodeclient` is bound: only the inventory decides."""
    certificates, approver = "certificates.k8s.io", subject("User", APPROVER)
    signers = ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"]
    return [
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {
                "name": layout.NAMESPACE,
                "annotations": {"kubewright.io/cluster": cluster_annotation(cluster_id)},
            },
        },
        role(
            APPROVER,
            [
                rule(certificates, ["certificatesigningrequests"], ["get", "list", "watch", "patch"]),
                rule(certificates, ["certificatesigningrequests/approval"], ["update"]),
                rule(certificates, ["signers"], ["approve"], resourceNames=signers),
            ],
        ),
        binding(APPROVER, APPROVER, approver),
        role(APPROVER, [rule("", ["configmaps"], ["get", "list", "watch"])], namespace=layout.NAMESPACE),
        binding(APPROVER, APPROVER, approver, namespace=layout.NAMESPACE),
        binding("kubewright:bootstrappers", "system:node-bootstrapper", subject("Group", layout.BOOTSTRAPPERS)),
        binding("kubewright:kubelet-api", "system:kubelet-api-admin", subject("User", KUBELET_CLIENT)),
        binding(ADMINS, "cluster-admin", subject("Group", ADMINS)),
        *_network_policy(approver),
    ]


def _network_policy(controllers: Manifest) -> list[Manifest]:
    compiler, follow = "kubewright:policy-compiler", ["list", "watch"]
    here, compiled = {"namespace": layout.NAMESPACE}, {"resourceNames": [COMPILED_POLICIES]}
    return [
        role(
            compiler, [rule("", ["pods", "namespaces"], follow), rule("networking.k8s.io", ["networkpolicies"], follow)]
        ),
        binding(compiler, compiler, controllers),
        role(
            compiler, [rule("", ["configmaps"], ["create"]), rule("", ["configmaps"], ["update"], **compiled)], **here
        ),
        binding(compiler, compiler, controllers, **here),
        role(ENFORCER, [rule("", ["configmaps"], follow, **compiled)], **here),
    ]
