"""The addresses that `addons.load_balancer` gives to Services, and the rules for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from kubewright.base.layout import LOCAL_FIRST_NODE
from kubewright.spec.backends import hosts, literal_address
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, dotted, quoted
from kubewright.spec.ranges import SPECIAL

KEY = ("addons", "load_balancer")
ADDRESSES = (*KEY, "addresses")
#: MetalLB announces nothing from a node with this label.
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
MAX_RANGES = 256
MAX_SPARE = 256


@dataclass(frozen=True, order=True)
class AddressRange:
    first: IPv4Address
    last: IPv4Address

    @classmethod
    def parse(cls, text: str) -> "AddressRange":
        first, dash, last = (part.strip() for part in text.partition("-"))
        try:
            if not dash and "/" in first:
                return cls.of(IPv4Network(first))
            found = cls(IPv4Address(first), IPv4Address(last if dash else first))
        except ValueError as error:
            if "host bits" in str(error):
                whole = IPv4Network(first, strict=False)
                raise ValueError(f"does not begin its network, write {whole} or a range as `first-last`") from None
            raise ValueError(
                "is not an IPv4 address, a CIDR or a range, write it like 192.168.10.200-192.168.10.220"
            ) from None
        if found.last < found.first:
            raise ValueError("ends before it begins, swap its two addresses")
        return found

    @classmethod
    def of(cls, network: IPv4Network) -> "AddressRange":
        return cls(network.network_address, network.broadcast_address)

    def __contains__(self, address: IPv4Address) -> bool:
        return self.first <= address <= self.last

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    def trimmed(self) -> "AddressRange":
        """Without addresses at its ends that no Service gets, which MetalLB would miscount. It may be left empty."""
        first, last = self.first, self.last
        while _is_skipped(first):
            first += 1
        while _is_skipped(last):
            last -= 1
        return AddressRange(first, last)

    def overlaps(self, other: "AddressRange") -> bool:
        return self.first <= other.last and other.first <= self.last


def ranges(spec: Spec) -> list[AddressRange]:
    """Of a checked spec. On `local`, the default is the end of `network.nodes`, whatever the number of nodes."""
    balancer, nodes = spec.addons.load_balancer, spec.network.nodes
    if balancer and not balancer.addresses and spec.local and nodes:
        spare = min(max(nodes.num_addresses // 8, 2), MAX_SPARE)
        return [AddressRange(nodes.broadcast_address - spare + 1, nodes.broadcast_address - 1)]
    return sorted(map(AddressRange.parse, balancer.addresses)) if balancer else []


def check(spec: Spec, back_end: str | None, report: Report) -> None:
    balancer = spec.addons.load_balancer
    if not (balancer and back_end and report.read(KEY)):
        return
    if back_end == "openstack":
        report.add(KEY, "is for the local and ssh back ends, use `addons.cloud_controller: true` on OpenStack")
        return
    if back_end == "ssh" and not balancer.addresses:
        fix = "add free ones of the hosts' link, like [192.168.10.200-192.168.10.220]"
        report.add(ADDRESSES, f"is missing, and kubewright cannot tell which addresses are spare, {fix}")
    if len(balancer.addresses) > MAX_RANGES:
        report.add(ADDRESSES, f"has more than {MAX_RANGES} entries, join them into ranges")
        return
    earlier: list[AddressRange] = []
    for index, text in enumerate(balancer.addresses):
        try:
            found = AddressRange.parse(text)
        except ValueError as error:
            report.add((*ADDRESSES, index), f"{quoted(text)} {error}")
            continue
        if problem := next(_problems(spec, found, earlier, report), None):
            report.add((*ADDRESSES, index), f"{text.strip()} {problem}")
        earlier.append(found)
    if spec.local and report.sound(KEY) and report.sound(("network", "nodes")):
        _check_room(spec, report)
    kubelets = [node for node in spec.nodes if node.role != "etcd"]
    ignored = spec.addons.values.get("load-balancer", {}).get("speaker", {})
    ignored = isinstance(ignored, dict) and ignored.get("ignoreExcludeLB")
    if kubelets and not ignored and all(EXCLUDED in node.labels for node in kubelets):
        report.add(KEY, f"has no node to answer from, since all have the label {EXCLUDED}, take it off a pool")


def _problems(spec: Spec, found: AddressRange, earlier: list[AddressRange], report: Report) -> Iterator[str]:
    for special, kind in SPECIAL.items():
        if found.overlaps(AddressRange.of(special)):
            yield f"overlaps the {kind} range {special}, choose free addresses of the nodes' link"
    for name in ("pods", "services"):
        network = getattr(spec.network, name)
        if report.read(("network", name)) and found.overlaps(AddressRange.of(network)):
            yield f"overlaps network.{name} ({network}), choose free addresses of the nodes' link"
    yield from (f"overlaps {other} above, list each address once" for other in earlier if found.overlaps(other))
    for key, address in _in_use(spec, report):
        if address and address in found:
            yield f"includes {address} of {dotted(key)}, leave that out"
    if found.trimmed().last < found.trimmed().first:
        yield "has only addresses that end in .0 or .255, which no Service gets, choose others"
    if not ((nodes := spec.network.nodes) and report.sound(("network", "nodes"))):
        return
    if spec.local:
        free = AddressRange(nodes.network_address + LOCAL_FIRST_NODE, nodes.broadcast_address)
        if not (found.first in free and found.last in free):
            fix = f"choose from {free.first}-{free.last - 1}, or leave `addresses` out"
            yield f"is not in the spare part of network.nodes ({nodes}), {fix}"
    for end in (nodes.network_address, nodes.broadcast_address):
        if end in found and not _is_skipped(end):
            yield f"includes {end}, which is no host's address in network.nodes ({nodes}), leave that out"


def _is_skipped(address: IPv4Address) -> bool:
    """By MetalLB's `avoidBuggyIPs`, so that a CIDR at the end of a /24 does not hand out the broadcast address."""
    return address.packed[-1] in (0, 255)


def _in_use(spec: Spec, report: Report) -> Iterator[tuple[Key, IPv4Address | None]]:
    yield from ((("network", "dns_servers"), server) for server in spec.network.dns_servers)
    if spec.ssh:
        yield ("ssh", "vip"), spec.ssh.vip
        if spec.ssh.bastion and report.read(("ssh", "bastion")):
            yield ("ssh", "bastion"), literal_address(spec.ssh.bastion)
    for key, host in hosts(spec).items():
        if report.read(key):
            yield from ((key, host.internal_address), (key, literal_address(host)))


def _check_room(spec: Spec, report: Report) -> None:
    nodes = spec.network.nodes
    assert nodes
    last = int(nodes.broadcast_address) - 1
    taken = sum(min(int(each.last), last) - int(each.first) + 1 for each in ranges(spec))
    if (room := nodes.num_addresses - LOCAL_FIRST_NODE - 1 - taken) < len(spec.nodes):
        cause = f"leaves network.nodes ({nodes}) room for {max(room, 0)} of the {len(spec.nodes)} nodes"
        report.add(KEY, f"{cause}, give it fewer `addresses` or use a larger range")
