"""Security groups: what may come in, and from whom. Everything else is dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from kubewright.base import layout
from kubewright.catalog.ports import pod_network_ports
from kubewright.render import metrics
from kubewright.render.host import NODE_PORTS
from kubewright.spec.model import Spec

#: The group of every machine with a kubelet.
NODES = "nodes"
SSH = "22"
VRRP, IP_IN_IP = "112", "4"


@dataclass(frozen=True)
class Rule:
    group: str
    protocol: str
    #: One, a range, or empty for all.
    ports: str
    #: A range, or another group.
    source: IPv4Network | str

    @property
    def name(self) -> str:
        """Neutron refuses a rule twice, so equal rules must be one resource."""
        return f"rule/{self.group}/{self.protocol}-{self.ports or 'all'}-from-{self.source}"

    @property
    def bounds(self) -> tuple[int, int] | tuple[None, None]:
        first, _, last = self.ports.partition("-")
        return (int(first), int(last or first)) if first else (None, None)


def groups_of(spec: Spec, role: str, pool: str | None) -> list[str]:
    if spec.openstack and not spec.openstack.port_security:
        return []
    groups = {"control-plane": [NODES, role], "worker": [NODES]}.get(role, [role])
    return [*groups, f"pool-{pool}"] if pool and spec.pools[pool].security_rules else groups


def rules(spec: Spec, subnet: IPv4Network, octavia_provider: str | None = None) -> list[Rule]:
    """`octavia_provider` is that of Services' load balancers, or None if they get none."""
    return list(dict.fromkeys(_rules(spec, subnet, octavia_provider)))


def _rules(spec: Spec, subnet: IPv4Network, octavia_provider: str | None) -> Iterator[Rule]:
    cloud = spec.openstack
    assert cloud
    if not cloud.port_security:
        return
    own_etcd = any(node.role == "etcd" for node in spec.nodes)
    operators: Sequence[IPv4Network | str] = cloud.ssh_cidrs
    if cloud.access == "bastion":
        yield from (Rule("bastion", "tcp", SSH, source) for source in operators)
        operators = ["bastion"]
    for group in (NODES, "etcd") if own_etcd else (NODES,):
        yield from (Rule(group, "tcp", SSH, source) for source in operators)
    if spec.cluster:  # Its nodes are in the cluster's group too, which has the rest.
        yield from _of_pools(spec)
        return

    if spec.network.plugin == "none":  # Whatever the user brings.
        yield from (Rule(NODES, protocol, "", NODES) for protocol in ("tcp", "udp", IP_IN_IP))
    yield from (Rule(NODES, protocol, str(port), NODES) for protocol, port in pod_network_ports(spec))
    yield Rule(NODES, "tcp", str(layout.KUBELET_PORT), NODES)
    callers: list[IPv4Network | str] = [NODES]
    if octavia_provider is not None:  # With ovn, a node sees each client's own address.
        callers += [subnet, *(cloud.service_cidrs if octavia_provider == "ovn" else ())]
    yield from (Rule(NODES, protocol, NODE_PORTS, source) for source in callers for protocol in ("tcp", "udp"))
    # A pool's stack has its workers in this group too.
    elsewhere = [replace(node, role="worker", runs_etcd=False) for node in spec.nodes[:1] if spec.pool_stacks]
    for node in {node.role: node for node in (*spec.nodes, *elsewhere)}.values():
        group = NODES if node.role == "worker" else node.role
        yield from (Rule(group, "tcp", str(port), NODES) for port in metrics.ports(spec, node))

    # Health checks and amphorae come from ports of Octavia's on the subnet; ovn keeps each client's own address.
    inside = subnet if cloud.api_endpoint == "octavia" else NODES
    clients: Sequence[IPv4Network | str] = (inside, *cloud.api_cidrs)
    yield from (Rule("control-plane", "tcp", str(layout.API_PORT), source) for source in clients)
    if cloud.api_endpoint == "vip":
        yield Rule("control-plane", VRRP, "", "control-plane")

    members = "etcd" if own_etcd else "control-plane"
    yield Rule(members, "tcp", f"{layout.ETCD_PORT}-{layout.ETCD_PEER_PORT}", members)
    if own_etcd:
        yield Rule("etcd", "tcp", str(layout.ETCD_PORT), "control-plane")

    yield from _of_pools(spec)


def _of_pools(spec: Spec) -> Iterator[Rule]:
    for pool in dict.fromkeys(node.pool for node in spec.nodes):
        for rule in spec.pools[pool].security_rules:
            yield Rule(f"pool-{pool}", rule.protocol, _as_neutron_compares(rule.ports or ""), rule.cidr)


def _as_neutron_compares(ports: str) -> str:
    first, _, last = ports.partition("-")
    return "" if ports == "1-65535" else first if first == last else ports
