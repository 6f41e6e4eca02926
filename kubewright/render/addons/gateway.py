"""Traefik, for the Gateway API and Ingress."""

from kubewright.catalog.charts import CHARTS
from kubewright.render.addons import pods
from kubewright.render.addons.release import Release
from kubewright.spec.model import Spec
from kubewright.spec.resolve import CONTROL_PLANE_TAINT

RELEASE, NAMESPACE = "gateway", "gateway-system"
#: The Service, the Deployment, the GatewayClass and the IngressClass.
NAME = "traefik"
GATEWAY = "default"
#: Where nothing gives Services an address. They are fixed, for a load balancer of the user's own.
NODE_PORTS = {"web": 30080, "websecure": 30443}


def release(spec: Spec) -> Release:
    registry, _, image = pods.own_image(spec, NAME).partition("/")
    balanced = bool(spec.addons.load_balancer or spec.addons.cloud_controller)
    # Traefik serves a listener only on a port of its own, and users' Gateways say 80 and 443.
    ports: dict[str, pods.Values] = {"web": {"port": 80}, "websecure": {"port": 443}}
    if not balanced:
        ports = {name: port | {"nodePort": NODE_PORTS[name]} for name, port in ports.items()}
    off_controllers = {"matchExpressions": [{"key": CONTROL_PLANE_TAINT.key, "operator": "DoesNotExist"}]}
    own_pods = {"labelSelector": {"matchLabels": {"app.kubernetes.io/name": NAME}}}
    values = {
        "fullnameOverride": NAME,
        "image": {"registry": registry, **pods.image(image)},
        "global": {"checkNewVersion": False},
        "api": {"dashboard": False},
        "providers": {"kubernetesGateway": {"enabled": True}},
        "ingressClass": {"isDefaultClass": True},
        "gateway": {"name": GATEWAY, "listeners": {"web": {"port": 80, "namespacePolicy": {"from": "All"}}}},
        "ports": ports,
        "service": {"spec": {"type": "LoadBalancer" if balanced else "NodePort"}},
        # A second pod serves while a drain moves the first.
        "deployment": {
            "replicas": min(sum(node.role != "etcd" for node in spec.nodes), 2),
            "podAnnotations": pods.annotations(spec),
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", **own_pods}
        ],
        "affinity": {
            "nodeAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": off_controllers}]
            }
        },
        "tolerations": pods.tolerations(spec),
        "podSecurityContext": {"sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]},
        "readinessProbe": {"periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 3},
        "livenessProbe": {**pods.PATIENT, "failureThreshold": 12},
        "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}},
        "priorityClassName": "system-cluster-critical",
    }
    # Octavia's amphorae boot a server for each load balancer.
    return Release(RELEASE, NAMESPACE, CHARTS["gateway"], values, wait_seconds=600 if spec.openstack else 300)
