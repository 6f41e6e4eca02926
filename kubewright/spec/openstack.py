"""Rules on the `openstack` section and its pools that need no answer from the cloud."""

from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Pool
from kubewright.spec.problems import Key, Report, dotted

#: Nova's limits: of tags, and by default of metadata, which has kubewright's own too.
MAX_ITEMS = {"tags": 50, "metadata": 100, "networks": 8}


def check(spec: Spec, report: Report) -> None:
    if not (cloud := spec.openstack):
        return
    external = ("openstack", "external_network")
    if not cloud.external_network and cloud.access != "routed" and report.read(external, ("openstack", "access")):
        report.add(external, "is missing, name the network of floating IPs, or set `access: routed`")
    if cloud.api_endpoint == "direct" and needs_shared_endpoint(spec, report):
        message = "`direct` would tie the API to one of several controllers, use octavia or vip, or set `api.dns_name`"
        report.add(("openstack", "api_endpoint"), message)
    for name in ("ssh_cidrs", "api_cidrs"):
        if not getattr(cloud, name) and report.read(("openstack", name)):
            report.add(("openstack", name), "lets nobody in, add the range that you run kubewright from")
    if cloud.api_floating_ip and (cloud.access == "routed" or cloud.api_endpoint == "direct"):
        fix = "remove it, or use another `access` than routed and another `api_endpoint` than direct"
        report.add(("openstack", "api_floating_ip"), f"has no address of the API to lead to, {fix}")
    if not cloud.port_security:
        _without_port_security(spec, report)
    holders: dict[object, Key] = {}
    for name, pool in spec.pools.items():
        _pool(spec, pool, ("pools", name), report)
        for node, address in pool.addresses.items():
            if (holder := holders.setdefault(address, key := ("pools", name, "addresses", node))) != key:
                report.add(key, f"has the address {address} like {dotted(holder)}, give each its own")


def needs_shared_endpoint(spec: Spec, report: Report) -> bool:
    return len(spec.controllers) > 1 and not spec.api.dns_name and report.read(("api", "dns_name"))


def _without_port_security(spec: Spec, report: Report) -> None:
    keys: list[Key] = [("openstack", name) for name in ("ssh_cidrs", "api_cidrs", "service_cidrs")]
    keys += [
        ("pools", pool, it) for pool in spec.pools for it in ("security_groups", "security_rules", "address_pairs")
    ]
    for key in filter(report.given, keys):
        report.add(key, "cannot hold with `openstack.port_security: false`, remove one of them")
    if spec.openstack and spec.openstack.api_endpoint == "vip":
        report.add(("openstack", "api_endpoint"), "`vip` needs `openstack.port_security`, use octavia or direct")


def _pool(spec: Spec, pool: Pool, key: Key, report: Report) -> None:
    if not pool.flavor and report.read((*key, "flavor")):
        report.add((*key, "flavor"), "is missing, add one from `openstack flavor list`")
    if not pool.image and report.read((*key, "image"), ("openstack", "image")):
        report.add((*key, "image"), "is missing, set it here or as `openstack.image`")
    for index, rule in enumerate(pool.security_rules):
        if rule.protocol == "icmp" and rule.ports:
            report.add((*key, "security_rules", index, "ports"), "means nothing for icmp, remove it")
    for name, limit in MAX_ITEMS.items():
        if len(getattr(pool, name)) > limit:
            report.add((*key, name), f"has {len(getattr(pool, name))} entries, keep at most {limit}")
    for index, each in enumerate(pool.networks):
        if each.address_pairs and not (each.port_security and spec.openstack and spec.openstack.port_security):
            report.add((*key, "networks", index, "address_pairs"), "means nothing without port security, remove it")
    nodes = [node for node in spec.nodes if node.pool == key[1]]
    if not nodes:
        return
    for name, runs in (("etcd", nodes[0].runs_etcd), ("containerd", pool.role != "etcd")):
        if name in pool.volumes and not runs:
            report.add((*key, "volumes", name), f"is for {name}, which these nodes do not run, remove it")
    known = [node.key for node in nodes]
    for part in ("addresses", "extra_addresses"):
        for name in sorted(getattr(pool, part).keys() - set(known)):
            report.add((*key, part, name), f"is not a node of this pool, use one of {', '.join(known[:10])}")
