"""CoreDNS."""

from kubewright.catalog import versions
from kubewright.render import corefile, rbac
from kubewright.render.rbac import Manifest
from kubewright.spec import rotation
from kubewright.spec.model import Dns, Spec

LABELS = {"k8s-app": "kube-dns"}
PORTS = [("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"), ("metrics", 9153, "TCP")]
LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
#: The pods' annotation with their Corefile, where the cluster file changes it.
OWN_COREFILE = "kubewright.io/corefile"
UNUSED = f"The cluster file has DNS settings, so CoreDNS reads the annotation {OWN_COREFILE} of its pods instead."


def address(spec: Spec) -> str:
    return str(spec.network.services[10])


def objects(spec: Spec) -> list[Manifest]:
    metadata = {"name": "coredns", "namespace": "kube-system"}
    rules = [
        rbac.rule("", ["endpoints", "services", "pods", "namespaces"], ["list", "watch"]),
        rbac.rule("discovery.k8s.io", ["endpointslices"], ["list", "watch"]),
    ]
    usual, wanted = (
        corefile.text(corefile.servers(each, spec.kubernetes.cluster_domain)) for each in (Dns(), spec.dns)
    )
    # Running pods reload the ConfigMap, and read it when they restart. So a changed Corefile goes with new pods
    # alone, and no old pod goes before a new one has stayed up.
    own = wanted != usual
    data = {"Corefile": usual, **({"README": UNUSED} if own else {})}
    annotations = {"kubewright.io/started-with": _started_with(spec), **({OWN_COREFILE: wanted} if own else {})}
    careful = {"minReadySeconds": 5, "strategy": {"rollingUpdate": {"maxUnavailable": 0}}} if own else {}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        rbac.role("system:coredns", rules),
        rbac.binding("system:coredns", "system:coredns", {"kind": "ServiceAccount", **metadata}),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data},
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {**metadata, "name": "kube-dns", "labels": LABELS},
            "spec": {
                "selector": LABELS,
                "clusterIP": address(spec),
                "ports": [{"name": name, "port": port, "protocol": protocol} for name, port, protocol in PORTS],
            },
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {**metadata, "labels": LABELS},
            "spec": {
                "replicas": spec.dns.replicas or min(2, sum(node.role != "etcd" for node in spec.nodes)),
                "selector": {"matchLabels": LABELS},
                "template": {"metadata": {"labels": LABELS, "annotations": annotations}, "spec": _pod(spec, own)},
                **careful,
            },
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": {
                "maxUnavailable": 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
                "selector": {"matchLabels": LABELS},
            },
        },
    ]


def _started_with(spec: Spec) -> str:
    """A pod takes its resolvers at start too."""
    return ", ".join([rotation.started_with(spec), *map(str, spec.network.dns_servers)])


def _volume(own_corefile: bool) -> Manifest:
    if not own_corefile:
        return {"name": "config", "configMap": {"name": "coredns"}}
    item = {"path": "Corefile", "fieldRef": {"fieldPath": f"metadata.annotations['{OWN_COREFILE}']"}}
    return {"name": "corefile", "downwardAPI": {"items": [item]}}


def _pod(spec: Spec, own_corefile: bool) -> Manifest:
    volume, pool = _volume(own_corefile), spec.pools[spec.controllers[0].pool]
    taints = [*pool.taints, *dict.fromkeys(taint for own in pool.node_taints.values() for taint in own)]
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": LABELS}}
    return {
        "serviceAccountName": "coredns",
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]
        # Else DNS would have nowhere to run where the controllers carry taints of the user's.
        + [{"key": taint.key, "operator": "Exists"} for taint in taints]
        # A replica on a dead node uses up the budget. By default it would do so for longer than a drain waits.
        + [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
            for key in ("not-ready", "unreachable")
        ],
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
            }
        },
        "containers": [
            {
                "name": "coredns",
                "image": versions.image_name(versions.artifact("coredns-image", spec.kubernetes.version)),
                "imagePullPolicy": "Never",
                "args": ["-conf", "/etc/coredns/Corefile"],
                "ports": [
                    {"name": name, "containerPort": port, "protocol": protocol} for name, port, protocol in PORTS
                ],
                "resources": {"requests": {"cpu": "100m", "memory": "70Mi"}, "limits": {"memory": "512Mi"}},
                "securityContext": LOCKED_DOWN,
                "readinessProbe": {
                    "httpGet": {"path": "/ready", "port": 8181},
                    "periodSeconds": 1,
                    "timeoutSeconds": 3,
                    "failureThreshold": 5,
                },
                "livenessProbe": {
                    "httpGet": {"path": "/health", "port": 8080},
                    "timeoutSeconds": 5,
                    "failureThreshold": 6,
                },
                "volumeMounts": [{"name": volume["name"], "mountPath": "/etc/coredns", "readOnly": True}],
            }
        ],
        "volumes": [volume],
    }
