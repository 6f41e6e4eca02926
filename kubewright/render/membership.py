"""What a node may do while it is in the inventory. Its certificate outlives that, and cannot be revoked."""

from kubewright.base import layout
from kubewright.render import rbac
from kubewright.render.rbac import Manifest

#: Bound to each node by name. A binding of the group `system:nodes` would reach removed nodes too.
MEMBER = "kubewright:node"
PROXIER = "system:node-proxier"
POLICY = "kubewright-inventory"
#: All that the Node authorizer lets a kubelet write, by API group.
WRITABLE = {
    "": [
        "nodes",
        "nodes/status",
        "pods",
        "pods/status",
        "pods/eviction",
        "events",
        "serviceaccounts/token",
        "persistentvolumeclaims/status",
    ],
    "events.k8s.io": ["events"],
    "coordination.k8s.io": ["leases"],
    "certificates.k8s.io": ["certificatesigningrequests", "podcertificaterequests"],
    "storage.k8s.io": ["csinodes"],
    "resource.k8s.io": ["resourceslices"],
}


def roles() -> list[Manifest]:
    recorder = f"{rbac.APPROVER}:credentials"
    return [
        # No such resource is served. The policy asks for this right, as it cannot look up a ConfigMap by name.
        rbac.role(MEMBER, [rbac.rule("kubewright.io", ["inventory"], ["use"])]),
        rbac.role(recorder, [rbac.rule("", ["configmaps"], ["patch"])], namespace=layout.NAMESPACE),
        rbac.binding(recorder, recorder, rbac.subject("User", rbac.APPROVER), namespace=layout.NAMESPACE),
    ]


def bindings(node: str) -> list[Manifest]:
    user = rbac.subject("User", f"system:node:{node}")
    return [
        rbac.binding(f"{MEMBER}:{node}", MEMBER, user),
        rbac.binding(f"kubewright:node-proxier:{node}", PROXIER, user),
        rbac.binding(f"{rbac.ENFORCER}:{node}", rbac.ENFORCER, user, namespace=layout.NAMESPACE),
    ]


def policy() -> list[Manifest]:
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE", "DELETE"], "resources": names}
        for group, names in WRITABLE.items()
    ]
    kubelets = "has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups"
    listed = {
        "expression": "authorizer.group('kubewright.io').resource('inventory').check('use').allowed()",
        "message": "this node is not in kubewright's inventory; add it to the cluster file and run `pulumi up`",
        "reason": "Forbidden",
    }
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "kubelets", "expression": kubelets}],
        "validations": [listed],
    }
    return rbac.admission_policy(POLICY, spec)
