"""What the user of a pool's stack may do: bring its own nodes in and out, and nothing to any other.

RBAC cannot go by the start of a name, so it gives more than that, and an admission policy takes the rest back.
Evictions and requests to kubelets are not in RBAC at all. The approver allows them, for the pool's own nodes.
"""

import base64
import json
from collections.abc import Sequence

from kubewright.base import layout
from kubewright.render import membership, pool_stacks, rbac
from kubewright.render.rbac import GROUP, Manifest, rule
from kubewright.spec.resolve import ROLE_LABEL

READ, WRITE = ["get", "list"], ["create", "patch", "delete"]
#: Starts each refusal.
OUTSIDE = "a pool's stack may"


def roles(pool: str, user: str) -> list[Manifest]:
    name, own = pool_stacks.USERS + pool, layout.pool_namespace(pool)
    by_namespace = {
        "": [
            rule("", ["nodes"], [*READ, *WRITE]),
            # What a drain reads, and the search for volumes that would be lost.
            rule("", ["pods", "events", "persistentvolumes", "persistentvolumeclaims"], READ),
            rule("apps", ["daemonsets"], READ),
            rule("policy", ["poddisruptionbudgets"], READ),
            rule(GROUP, ["clusterrolebindings"], WRITE),
            rule(GROUP, ["clusterroles"], ["bind"], resourceNames=[membership.MEMBER, membership.PROXIER]),
        ],
        layout.NAMESPACE: [
            rule("", ["configmaps"], [*READ, *WRITE]),
            rule(GROUP, ["rolebindings"], WRITE),
            rule(GROUP, ["roles"], ["bind"], resourceNames=[rbac.ENFORCER]),
        ],
        # The answer to a patch would show it any Secret.
        "kube-system": [rule("", ["secrets"], ["create", "delete"])],
        "default": [rule("", ["events"], ["create"])],  # The reconciler's.
        "kube-node-lease": [rule("coordination.k8s.io", ["leases"], ["get"])],
        own: [
            rule("", ["secrets"], ["get"], resourceNames=[pool_stacks.PUBLISHED]),
            rule("", ["configmaps"], ["get", "patch"], resourceNames=[pool_stacks.STATUS]),
            rule("", ["configmaps"], ["get", "create", "patch"], resourceNames=[layout.RECONCILER]),
            # For its smoke test.
            rule("", ["pods", "services"], [*READ, *WRITE, "deletecollection"]),
            rule("", ["pods/log"], ["get"]),
            rule("networking.k8s.io", ["networkpolicies"], [*READ, *WRITE, "deletecollection"]),
            rule("discovery.k8s.io", ["endpointslices"], READ),
        ],
    }
    found = []
    for namespace, rules in by_namespace.items():
        place = {"namespace": namespace} if namespace else {}
        found += [rbac.role(name, rules, **place), rbac.binding(name, name, rbac.subject("User", user), **place)]
    return found


def policy(cluster: str, pool: str, ranges: Sequence[str], servers: Sequence[str]) -> list[Manifest]:
    """`servers` are the addresses of the API and of etcd, for which no kubelet of the pool may get a certificate."""
    prefix = layout.node_prefix(cluster, pool)
    own = f"{prefix}[a-z0-9-]+"
    nodes = f"o.metadata.name.matches('^{own}$')"
    in_inventory = f"request.namespace != '{layout.NAMESPACE}' ||"
    in_range = " || ".join(f"cidr('{each}').containsIP(a)" for each in ranges)
    groups = f"{layout.BOOTSTRAPPERS},{pool_stacks.token_group(cluster, pool)}"
    bindable = json.dumps([membership.MEMBER, membership.PROXIER, rbac.ENFORCER])
    pod_ranges = "variables.both.map(o, o.spec.?podCIDRs.orValue([]))"
    rules = [
        ("nodes", f"variables.both.all(o, {nodes})", f"change only the nodes named {prefix}KEY"),
        (
            "nodes",
            f"object == null || ({pod_ranges}[0] == (oldObject == null ? [] : {pod_ranges}[1])"
            f" && !('{ROLE_LABEL}control-plane' in object.metadata.?labels.orValue({{}})))",
            "neither choose a node's pod range nor label it as a controller",
        ),
        # A kubelet can claim any address, and the API server would go there with its own certificate.
        ("nodes/proxy", "object.path.matches('^/?(healthz|stats/summary)$')", "ask a kubelet only for health and load"),
        (
            "configmaps",
            f"{in_inventory} variables.both.all(o, {nodes} && o.data.dnsNames == o.metadata.name)",
            f"enter only nodes named {prefix}KEY in the inventory",
        ),
        (
            "configmaps",
            f"{in_inventory} object == null || object.data.addresses.split(',')"
            f".all(a, isIP(a) && !(a in {json.dumps(sorted(servers))}) && ({in_range}))",
            f"give its nodes only addresses of pool_stacks.{pool}.addresses, and none of a controller",
        ),
        (
            "secrets",
            "variables.both.all(o, o.type == 'bootstrap.kubernetes.io/token' && !('usage-bootstrap-signing' in o.data)"
            # Helm would take one with its labels for the record of a release.
            " && o.metadata.name.matches('^bootstrap-token-[a-z0-9]{6}$')"
            " && !has(o.metadata.labels) && !has(o.metadata.annotations)"
            f" && o.data['auth-extra-groups'] == '{base64.b64encode(groups.encode()).decode()}')",
            "make and delete only its own nodes' tokens",
        ),
        (
            "clusterrolebindings rolebindings",
            f"variables.both.all(o, o.roleRef.name in {bindable}"
            f" && o.metadata.name.matches('^kubewright:[a-z-]+:{own}$')"
            f" && o.subjects.all(s, s.kind == 'User' && s.name.matches('^system:node:{own}$')))",
            "give only its own nodes the rights of a node",
        ),
        (
            "pods",
            "request.operation != 'CREATE' || (!has(object.spec.nodeName)"
            f" && object.spec.nodeSelector['kubernetes.io/hostname'].matches('^{own}$'))",
            "run pods only on its own nodes",
        ),
        (
            "services",
            "object == null || (object.spec.type == 'ClusterIP' && !has(object.spec.externalIPs))",
            "make only Services with a cluster address",
        ),
    ]
    resources = sorted({each for listed, _, _ in rules for each in listed.split()})
    resource = "request.resource.resource + (has(request.subResource) ? '/' + request.subResource : '')"
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [
                {"apiGroups": ["", GROUP], "apiVersions": ["*"], "operations": ["*"], "resources": resources}
            ]
        },
        "matchConditions": [
            {"name": "pool", "expression": f"request.userInfo.username.startsWith('{pool_stacks.USERS}{pool}:')"}
        ],
        "variables": [
            {"name": "resource", "expression": resource},
            {"name": "both", "expression": "[object, oldObject].filter(o, o != null)"},
        ],
        "validations": [
            {
                "expression": f"!(variables.resource in {json.dumps(listed.split())}) || ({expression})",
                "message": f"{OUTSIDE} {message}",
                "reason": "Forbidden",
            }
            for listed, expression, message in rules
        ],
    }
    return rbac.admission_policy(layout.pool_namespace(pool), spec)
