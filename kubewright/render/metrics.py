"""What lets Prometheus find and read the metrics of programs that are not pods."""

from collections.abc import Mapping, Sequence

from kubewright.render.rbac import Manifest, role, rule
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node

ETCD_PORT, MANAGER_PORT, SCHEDULER_PORT, PROXY_PORT = 2381, 10257, 10259, 10249
READER = "kubewright:metrics"
# kube-prometheus-stack looks in this namespace for a port of this name, whether or not it speaks TLS.
NAMESPACE, PORT_NAME = "kube-system", "http-metrics"


def ports(spec: Spec, node: Node) -> list[int]:
    """The TCP ports that a scraper must reach on this node."""
    if not spec.addons.control_plane_metrics:
        return []
    return [
        *([ETCD_PORT] if node.runs_etcd else []),
        *([MANAGER_PORT, SCHEDULER_PORT] if node.role == "control-plane" else []),
        *([PROXY_PORT] if node.role != "etcd" else []),
    ]


def objects(spec: Spec, addresses: Mapping[str, str]) -> list[Manifest]:
    """`addresses` are the controllers' and etcd members', by name. kube-proxy is found through the Nodes."""
    if not spec.addons.control_plane_metrics:
        return []
    read = ["get", "list", "watch"]
    discovery = [rule("", ["services", "pods"], read), rule("discovery.k8s.io", ["endpointslices"], read)]
    return [
        role(READER, [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}, rule("", ["nodes"], read)]),
        role(READER, discovery, namespace=NAMESPACE),
        *_service("kube-etcd", ETCD_PORT, spec.etcd_members, addresses),
        *_service("kube-controller-manager", MANAGER_PORT, spec.controllers, addresses),
        *_service("kube-scheduler", SCHEDULER_PORT, spec.controllers, addresses),
    ]


def _service(job: str, port: int, nodes: Sequence[Node], addresses: Mapping[str, str]) -> list[Manifest]:
    name = f"kubewright-{job.removeprefix('kube-')}"
    labels = {"kubewright.io/metrics": job, "jobLabel": job}
    belonging = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "kubewright"}
    listed = [{"name": PORT_NAME, "port": port, "protocol": "TCP"}]
    return [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
            "spec": {"clusterIP": "None", "ports": listed},
        },
        {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels | belonging},
            "addressType": "IPv4",
            "ports": listed,
            # Always ready, so that a dead member shows as a target that is down.
            "endpoints": [{"addresses": [addresses[node.name]], "conditions": {"ready": True}} for node in nodes],
        },
    ]
