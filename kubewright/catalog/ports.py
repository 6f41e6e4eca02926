"""The ports of the pod networks."""

from kubewright.base import layout
from kubewright.spec.model import Spec

CILIUM_HEALTH_PORT = 4240
CALICO_VXLAN_PORT = 4789
CALICO_TYPHA_PORT = 5473


def pod_network_ports(spec: Spec) -> list[tuple[str, int]]:
    """The protocols and ports that the pod network needs between nodes."""
    vxlan = ("udp", layout.VXLAN_PORT)
    return {
        "builtin": [vxlan],
        "flannel": [vxlan],
        "cilium": [vxlan, ("tcp", CILIUM_HEALTH_PORT)],
        "calico": [("udp", CALICO_VXLAN_PORT), ("tcp", CALICO_TYPHA_PORT)],
        "none": [],
    }[spec.network.plugin]
