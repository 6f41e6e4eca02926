"""Rules on address ranges."""

from ipaddress import IPv4Address, IPv4Network
from itertools import combinations

from kubewright.spec.backends import hosts, literal_address
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, dotted

RESERVED_ADDRESSES = 10
SPECIAL = {
    IPv4Network("0.0.0.0/8"): "reserved",
    IPv4Network("127.0.0.0/8"): "loopback",
    IPv4Network("169.254.0.0/16"): "link-local",
    IPv4Network("224.0.0.0/3"): "multicast and reserved",
}


def check(spec: Spec, report: Report) -> None:
    given = {name: getattr(spec.network, name) for name in ("nodes", "pods", "services")}
    ranges: dict[str, IPv4Network] = {name: found for name, found in given.items() if found and _known(name, report)}
    for name, found in ranges.items():
        if special := next((special for special in SPECIAL if special.overlaps(found)), None):
            report.add(("network", name), f"{found} overlaps the {SPECIAL[special]} range {special}, choose another")
    for pair in combinations(ranges, 2):
        other, blamed = sorted(pair, key=lambda name: report.given(("network", name)))
        if ranges[blamed].overlaps(ranges[other]):
            cause = f"{ranges[blamed]} overlaps network.{other} ({ranges[other]}{_default(other, report)})"
            report.add(("network", blamed), f"{cause}, move one of them")
    _sizes(spec, ranges, report)
    _addresses(spec, ranges, report)


def _known(name: str, report: Report) -> bool:
    depends_on = [("openstack", "network"), ("openstack", "subnet")] if name == "nodes" else []
    return report.read(("network", name), *depends_on)


def _default(name: str, report: Report) -> str:
    return "" if report.given(("network", name)) else " by default"


def _sizes(spec: Spec, ranges: dict[str, IPv4Network], report: Report) -> None:
    def too_small(name: str, room: int, nodes: int, addresses: int) -> None:
        cause = f"{ranges[name]}{_default(name, report)} has room for {max(room, 0)} of the {nodes} nodes"
        report.add(("network", name), f"{cause}, use a /{32 - (addresses - 1).bit_length()} or a larger range")

    if (nodes := ranges.get("nodes")) and not spec.ssh:
        room = nodes.num_addresses - RESERVED_ADDRESSES - 1
        if spec.nodes and room < len(spec.nodes):
            too_small("nodes", room, len(spec.nodes), len(spec.nodes) + RESERVED_ADDRESSES + 1)
    if pods := ranges.get("pods"):
        kubelets = sum(node.role != "etcd" for node in spec.nodes)
        if pods.prefixlen < 8:
            report.add(("network", "pods"), f"{pods} is larger than Kubernetes allows, use a /8 or a smaller range")
        elif pods.num_addresses // 256 < kubelets:
            too_small("pods", pods.num_addresses // 256, kubelets, kubelets * 256)
    if (services := ranges.get("services")) and not 12 <= services.prefixlen <= 28:
        size = "large" if services.prefixlen < 12 else "small"
        report.add(("network", "services"), f"{services} is too {size}, use a range from /12 to /28")


def _addresses(spec: Spec, ranges: dict[str, IPv4Network], report: Report) -> None:
    on_link: list[tuple[Key, IPv4Address | None]] = [(("ssh", "vip"), spec.ssh.vip if spec.ssh else None)]
    others: list[tuple[Key, IPv4Address | None]] = [(("network", "dns_servers"), a) for a in spec.network.dns_servers]
    for key, host in hosts(spec).items():
        if report.read(key):
            on_link.append((key, host.internal_address or literal_address(host)))
            others.append((key, literal_address(host)))
    if spec.ssh and spec.ssh.bastion:
        others.append((("ssh", "bastion"), literal_address(spec.ssh.bastion)))
    for name in ("pods", "services"):
        inside = [(key, a) for key, a in (*on_link, *others) if a and name in ranges and a in ranges[name]]
        if inside:
            key, address = inside[0]
            cause = f"{ranges[name]}{_default(name, report)} overlaps {address} of {dotted(key)}"
            report.add(("network", name) if report.given(("network", name)) else key, f"{cause}, move network.{name}")
    nodes = ranges.get("nodes")
    for key, found in on_link:
        fix = "choose another" if key == ("ssh", "vip") else "set `internal_address` to the one that nodes share"
        if found and (special := next((special for special in SPECIAL if found in special), None)):
            report.add(key, f"{found} is a {SPECIAL[special]} address, {fix}")
        elif found and nodes and found not in nodes:
            report.add(key, f"{found} is outside network.nodes ({nodes}), widen that or {fix}")
    # In a range that kubewright creates, only the gateway and the DHCP server or this machine can answer.
    if nodes and (spec.local or (spec.openstack and not (spec.openstack.network or spec.openstack.subnet))):
        for server in spec.network.dns_servers:
            if server in nodes and int(server) - int(nodes.network_address) not in (1, 2):
                cause = f"the new range network.nodes ({nodes}{_default('nodes', report)}) overlaps {server}"
                report.add(("network", "dns_servers"), f"{cause}, move network.nodes")
