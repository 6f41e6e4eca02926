"""The ports of the pod networks, and of MetalLB."""

from kubewright.base import layout
from kubewright.spec.model import Spec

CILIUM_HEALTH_PORT = 4240
CALICO_VXLAN_PORT = 4789
CALICO_TYPHA_PORT = 5473
METALLB_MEMBERLIST_PORT, METALLB_METRICS_PORT = 7946, 9120


def pod_network_ports(spec: Spec) -> list[tuple[str, int]]:
    """The protocols and ports that the pod network and the load balancer need between nodes."""
    vxlan = ("udp", layout.VXLAN_PORT)
    speaker = [("tcp", METALLB_MEMBERLIST_PORT), ("udp", METALLB_MEMBERLIST_PORT), ("tcp", METALLB_METRICS_PORT)]
    own = {
        "builtin": [vxlan],
        "flannel": [vxlan],
        "cilium": [vxlan, ("tcp", CILIUM_HEALTH_PORT)],
        "calico": [("udp", CALICO_VXLAN_PORT), ("tcp", CALICO_TYPHA_PORT)],
        "none": [],
    }[spec.network.plugin]
    return [*own, *(speaker if spec.addons.load_balancer else ())]
