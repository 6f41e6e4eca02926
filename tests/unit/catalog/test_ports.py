import pytest

from kubewright.catalog.ports import pod_network_ports
from tests.unit.render.addons.samples import spec_of


@pytest.mark.parametrize(
    ("plugin", "ports"),
    [
        ("builtin", [("udp", 8472)]),
        ("flannel", [("udp", 8472)]),
        ("cilium", [("udp", 8472), ("tcp", 4240)]),
        ("calico", [("udp", 4789), ("tcp", 5473)]),
        ("none", []),
    ],
)
def test_ports(plugin, ports):
    assert pod_network_ports(spec_of(plugin)) == ports
