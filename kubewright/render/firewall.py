"""What keeps the cluster's own ports and its pods from other machines, where no security groups do."""

from kubewright.base import layout
from kubewright.catalog.ports import pod_network_ports
from kubewright.render import metrics, units
from kubewright.render.files import File
from kubewright.render.view import View

UNIT = "kubewright-firewall.service"
SERVERS = f"{layout.SETTINGS}/servers"
#: The links that pods' packets come in by, for the networks where that is certain.
POD_LINKS = {"builtin": "cni0,kubewright.1", "flannel": "cni0,flannel.1"}


def servers(view: View) -> list[File]:
    """It takes effect when staged, since a new controller or etcd member needs the others before it has a Node."""
    if not view.spec.lacks_security_groups(view.node.pool):
        return []
    addresses = {*view.controllers.values(), *view.etcd_members.values(), *filter(None, [view.vip])}
    return [File(SERVERS, "".join(f"{address}\n" for address in sorted(addresses)))]


def files(view: View) -> list[File]:
    spec, node = view.spec, view.node
    # Until kubeadm's kubelet has gone, the unit could not ask who the other nodes are.
    if spec.adopt or not spec.lacks_security_groups(node.pool):
        return []
    ports = [("tcp", port) for port in metrics.ports(spec, node)]
    if node.role != "etcd":
        ports += [("tcp", layout.KUBELET_PORT), ("tcp", layout.PROXY_HEALTH_PORT), *pod_network_ports(spec)]
    flags: dict[str, object] = {
        "servers-file": SERVERS,
        "trusted": ",".join(map(str, spec.ssh.trusted_cidrs if spec.ssh else ())),
        "member": view.address if node.runs_etcd else "",
        **{kind: ",".join(str(port) for protocol, port in ports if protocol == kind) for kind in ("tcp", "udp")},
    }
    if node.role != "etcd":
        flags |= units.AS_KUBELET | {"pods": spec.network.pods, "services": spec.network.services}
        flags["pod-links"] = POD_LINKS.get(spec.network.plugin, "")
    first = units.loaded_before("etcd.service", "kubelet.service", "kube-proxy.service", "kubewright-podnet.service")
    given = {flag: value for flag, value in flags.items() if value}
    return [units.service(UNIT, view.agent("firewall"), given, extra=first), view.tool("nft")]
