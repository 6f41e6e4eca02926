"""What the cluster file asks of ports: fixed addresses, further networks, and a floating IP that exists."""

import zlib
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address

from kubewright.base.placeholders import is_unknown
from kubewright.spec.model import Spec
from kubewright.spec.ranges import RESERVED_ADDRESSES
from kubewright.state.cloud import CloudFacts, Site, Thing
from kubewright.state.prior import PriorState


def problems(spec: Spec, prior: PriorState, facts: CloudFacts, site: Site, left: Sequence[Thing]) -> Iterator[str]:
    yield from _fixed_addresses(spec, prior, facts, site, {thing.id for thing in left})
    for pool, entries in facts.pool_subnets.items():
        ranges = {"network.pods": spec.network.pods, "network.services": spec.network.services}
        ranges["the nodes' subnet"] = site.cidr
        for subnet in (each.subnet for each in entries):
            start = f"pools.{pool}.networks: the subnet {subnet.name or subnet.id!r}"
            if hit := [name for name, cidr in ranges.items() if cidr.overlaps(subnet.cidr)]:
                yield f"{start} ({subnet.cidr}) overlaps {hit[0]}; use another"
            elif subnet.has_gateway:
                yield (
                    f"{start} has a gateway, which would give the nodes a second default route;"
                    f" run `openstack subnet set --gateway none {subnet.id}`, or use another"
                )
            ranges[f"its other subnet {subnet.name or subnet.id!r}"] = subnet.cidr
    if ip := facts.api_floating_ip:
        if ip.holder:
            yield f"openstack.api_floating_ip: the port {ip.holder} has {ip.name}; take it off there, or use another"
        if site.external and ip.network_id != site.external.id:
            yield f"openstack.api_floating_ip: {ip.name} is not on {site.external.name!r}; use one that is"


def _fixed_addresses(spec: Spec, prior: PriorState, facts: CloudFacts, site: Site, going: set[str]) -> Iterator[str]:
    if is_unknown(site.cidr):
        return
    # In a new subnet, the router and the DHCP servers take the first.
    lowest = int(site.cidr.network_address) + (1 if site.subnet else RESERVED_ADDRESSES)
    for node in spec.nodes:
        if not (address := spec.pools[node.pool].addresses.get(node.key)):
            continue
        key, holder = f"pools.{node.pool}.addresses.{node.key}", facts.taken.get(str(address))
        if held := prior.port_addresses.get(node.name):
            if str(address) not in held:
                yield f"{key}: cannot change from {held[0]} to {address}; set it back, or give the node another key"
        elif not lowest <= int(address) < int(site.cidr.broadcast_address):
            first, last = type(address)(lowest), site.cidr.broadcast_address - 1
            yield f"{key}: {address} is not for nodes; use one from {first} to {last}"
        elif holder and holder.id not in going:
            yield f"{key}: the port {holder.name} ({holder.id}) has {address}; use another"


def vip_address(spec: Spec, prior: PriorState, facts: CloudFacts, site: Site) -> IPv4Address | None:
    """Chosen here if nodes have fixed addresses, one of which Neutron might give to the VIP's port.

    That port cannot wait for theirs, since the controllers' ports name its address.
    """
    fixed = {str(address) for pool in spec.pools.values() for address in pool.addresses.values()}
    if not (fixed and spec.openstack and spec.openstack.api_endpoint == "vip") or is_unknown(site.cidr):
        return None
    if held := [address for address in prior.port_addresses.get("api", ()) if ":" not in address]:
        return IPv4Address(held[0])
    whole = site.cidr.network_address + RESERVED_ADDRESSES, site.cidr.broadcast_address - 1
    for first, last in (site.subnet and site.subnet.allocation_pools) or [whole]:
        # From a place that goes by the name, so that clusters that are made on one subnet at once choose apart.
        size, start = int(last) - int(first) + 1, zlib.crc32(spec.name.encode())
        for address in (first + (start + step) % size for step in range(size)):
            if str(address) not in fixed and str(address) not in facts.taken:
                return address
    return None


def for_the_owner_only(spec: Spec, prior: PriorState, facts: CloudFacts, site: Site) -> Iterator[str]:
    """Warnings, as a cloud may allow more than Neutron does by default. They end once the port exists."""
    cloud, asked = spec.openstack, {}
    assert cloud
    for node in (each for each in spec.nodes if each.name not in prior.port_addresses):
        pool, key = spec.pools[node.pool], f"pools.{node.pool}"
        if network := site.network:
            if cloud.api_endpoint == "vip" and node.role == "control-plane":
                asked["openstack.api_endpoint"] = network, "address pairs", "use `octavia` or `direct`"
            if network.port_security != cloud.port_security and "port-security" not in facts.lacks:
                fix = f"set it to {str(network.port_security).lower()}"
                asked["openstack.port_security"] = network, "port security", fix
            for name in (name for name in ("address_pairs", "addresses") if getattr(pool, name)):
                asked[f"{key}.{name}"] = network, name.replace("_", " "), "remove it"
        for entry, found in zip(pool.networks, facts.pool_subnets.get(node.pool, ()), strict=False):
            if found.network.foreign and (entry.address_pairs or found.network.port_security != found.port_security):
                asked[f"{key}.networks"] = found.network, "port security and address pairs", "keep the network's own"
    for key, (network, what, fix) in asked.items():
        if network.foreign:
            yield (
                f"{key}: the network {network.name!r} is another project's, and most clouds let only its owner set"
                f" {what}; if `up` gets a 403, {fix}"
            )
