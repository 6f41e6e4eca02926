"""The checks' questions about further networks, fixed addresses and a floating IP that exists."""

from openstack.connection import Connection

from kubewright.backends.openstack import lookups
from kubewright.base.choice import exactly_one
from kubewright.base.errors import Failure
from kubewright.base.tags import owner_tag
from kubewright.spec.model import Spec
from kubewright.spec.openstack_keys import PoolNetwork
from kubewright.state.cloud import Entry, FloatingIp, PoolSubnet


def pool_subnets(cloud: Connection, spec: Spec) -> dict[str, list[PoolSubnet]]:
    networks = [lookups.network_of(cloud, each) for each in cloud.network.networks()]
    subnets = [lookups.subnet_of(each) for each in cloud.network.subnets(ip_version=4)]

    def look_up(key: str, entry: PoolNetwork) -> PoolSubnet:
        assert spec.openstack
        network = exactly_one(key, "network", entry.network, networks)
        found = [each for each in subnets if each.network_id == network.id]
        if entry.subnet:
            found = [exactly_one(key, "IPv4 subnet", entry.subnet, found)]
        if len(found) != 1:
            raise Failure(f"{key}: {entry.network!r} has {len(found)} IPv4 subnets; name one as its `subnet`")
        return PoolSubnet(network, found[0], entry.port_security and spec.openstack.port_security)

    return {name: [look_up(f"pools.{name}.networks", it) for it in pool.networks] for name, pool in spec.pools.items()}


def taken(cloud: Connection, subnet_id: str) -> dict[str, Entry]:
    """As far as this project sees them."""
    return {
        each["ip_address"]: Entry(port.id, port.name or port.device_owner)
        for port in cloud.network.ports(fixed_ips=f"subnet_id={subnet_id}")
        for each in port.fixed_ips
    }


def floating_ip(cloud: Connection, address: str, cluster_id: str | None) -> FloatingIp:
    own = lookups.listed(cloud.network.ips, project_id=cloud.current_project_id)
    ip = exactly_one("openstack.api_floating_ip", "floating IP", address, own)
    holder = ""
    if (ip.description or "").startswith(owner_tag("")):
        raise Failure(
            f"openstack.api_floating_ip: kubewright made {address}, and deletes it with its cluster; use another"
        )
    if ip.port_id:
        port, tag = cloud.network.get_port(ip.port_id), owner_tag(cluster_id or "")
        ours = port.description == tag or any(
            it.vip_port_id == port.id for it in lookups.balancers(cloud, description=tag)
        )
        holder = "" if ours else port.name or port.id
    return FloatingIp(ip.id, address, ip.floating_network_id, holder)
