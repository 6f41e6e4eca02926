"""Rules on a cluster file's `pool_stacks`."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from kubewright.base.layout import LOCAL_FIRST_NODE
from kubewright.spec import load_balancer
from kubewright.spec.load_balancer import AddressRange
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, quoted

#: So that its user fits a certificate's name, and its namespace a label.
MAX_NAME = 40
MAX_STACKS, MAX_RANGES = 100, 256


def reserved(spec: Spec) -> list[AddressRange]:
    """The addresses that a local cluster's own machines leave to the pools."""
    return [AddressRange.of(each) for stack in spec.pool_stacks.values() for each in stack.addresses if spec.local]


def check(spec: Spec, report: Report) -> None:
    if len(spec.pool_stacks) > MAX_STACKS:
        report.add(("pool_stacks",), f"has more than {MAX_STACKS} entries, join some of the pools")
        return
    taken: dict[IPv4Network, str] = {}
    for name, stack in spec.pool_stacks.items():
        key: Key = ("pool_stacks", name)
        if problem := next(_name_problems(spec, name), None):
            report.add(key, problem)
        if not report.read((*key, "addresses"), ("network", "nodes")):
            continue
        if len(stack.addresses) > MAX_RANGES:
            report.add((*key, "addresses"), f"has more than {MAX_RANGES} entries, join them into larger ranges")
        elif not stack.addresses and (spec.local or (spec.ssh and not spec.network.nodes)):
            example = f"{(spec.network.nodes or IPv4Network('192.168.10.0/24')).network_address + 128}/27"
            report.add((*key, "addresses"), f"is missing, give the range of the pool's nodes, like [{example}]")
        else:
            for index, found in enumerate(stack.addresses):
                if problem := next(_range_problems(spec, found, taken, report), None):
                    report.add((*key, "addresses", index), f"{found} {problem}")
                taken[found] = name


def _name_problems(spec: Spec, name: str) -> Iterator[str]:
    """A pool's stack has the rights over every node whose name starts as its own do."""
    if len(name) > MAX_NAME:
        yield f"is too long, use up to {MAX_NAME} characters"
    if name in spec.pools or name == "bastion":
        yield "is the name of one of the cluster's own pools, or of its bastion, rename it"
    for node in spec.nodes:
        if node.name.startswith(spec.node_prefix(name)):
            yield f"would own the node {quoted(node.name)}, rename it"
    for other in spec.pool_stacks:
        if other.startswith(f"{name}-"):
            yield f"would own the nodes of {quoted(other)}, rename one of them"


def _range_problems(spec: Spec, found: IPv4Network, taken: dict[IPv4Network, str], report: Report) -> Iterator[str]:
    for name in ("pods", "services"):
        if report.read(("network", name)) and found.overlaps(other := getattr(spec.network, name)):
            yield f"overlaps network.{name} ({other}), give addresses of the nodes' link"
    if not (spec.local and (nodes := spec.network.nodes)):
        return
    if not found.subnet_of(nodes) or found.network_address < nodes.network_address + LOCAL_FIRST_NODE:
        first = nodes.network_address + LOCAL_FIRST_NODE
        yield f"is not in the spare part of network.nodes ({nodes}), choose one from {first} on"
    yield from (f"overlaps {other} of {name}, choose another" for other, name in taken.items() if found.overlaps(other))
    for services in load_balancer.ranges(spec) if report.sound(load_balancer.KEY) else ():
        if services.overlaps(AddressRange.of(found)):
            yield f"overlaps the addresses of addons.load_balancer ({services}), choose another"
