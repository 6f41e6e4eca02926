"""A preview with values that only `up` will know. It decides nothing by them about machines that exist."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kubewright.base.placeholders import RANGE, UNKNOWN, is_unknown
from kubewright.spec.model import Spec
from kubewright.spec.outputs import Place, Takes
from kubewright.spec.problems import Key, dotted
from kubewright.state.cloud import CloudFacts, Entry, Flavor, Image, Network, Router, Subnet
from kubewright.state.prior import PriorState

_SUBNET = "whether the subnet's range overlaps the pods' or the Services', has the fixed addresses, and is on a router"
#: By the name of a key: what cannot be checked without its value.
CHECKS = {
    "network": _SUBNET,
    "subnet": _SUBNET,
    "router": "whether the router leads to the external network",
    "external_network": "whether the router leads to the external network",
    "api_floating_ip": "whether the floating IP is free",
    "security_groups": "whether the security groups exist",
    "image": "whether the image fits the flavor, and how to log in to it",
    "flavor": "whether the flavor fits the image and the quota",
    "hosts": "the hosts' keys, and whether their addresses are distinct",
    "id": "whether the application credential works",
    "secret": "whether the application credential works",
}


def refusals(spec: Spec, prior: PriorState, unknown: Iterable[Place]) -> Iterator[str]:
    for place in unknown:
        if place.rule.takes is Takes.UNTIL_BUILT and _is_built(spec, prior, place.key):
            yield (
                f"{dotted(place.key)}: is not known until `up`, and machines that exist depend on it, so this preview"
                " cannot tell what becomes of them. If its resource is being replaced, undo that, or make the new one"
                " beside it in an earlier `up`. If the value stays the same, run `pulumi up --skip-preview`"
            )


def not_checked(unknown: Iterable[Place]) -> str:
    keys = [place.key for place in unknown]
    names = {part for key in keys if key[0] in ("openstack", "pools") for part in (key[-1], *key[2:3])}
    checks = dict.fromkeys(["the values' form", *(check for name, check in CHECKS.items() if name in names)])
    return (
        f"Not known until `up`, and shown as {UNKNOWN}: {', '.join(map(dotted, keys))}. So this preview could not check"
        f" {'; '.join(checks)}. `up` checks that before it changes the cluster."
    )


def _is_built(spec: Spec, prior: PriorState, key: Key) -> bool:
    if key[0] != "pools":
        return bool(prior.nodes or prior.has_ports)
    pool, host = str(key[1]).lower(), str(key[3]).lower() if key[2] == "hosts" else None
    return any(node.name in prior.nodes for node in spec.nodes if node.pool == pool and host in (None, node.key))


def without(spec: Spec) -> Spec:
    """With no network that the cloud cannot be asked about yet."""
    cloud = spec.openstack
    assert cloud
    if _lacks_subnet(spec):
        cloud = replace(cloud, network=None, subnet=None)
        spec = replace(spec, network=replace(spec.network, nodes=spec.network.nodes or RANGE))
    cloud = replace(
        cloud,
        router=None if is_unknown(cloud.router) else cloud.router,
        external_network=None if is_unknown(cloud.external_network) else cloud.external_network,
        api_floating_ip=None if is_unknown(cloud.api_floating_ip) else cloud.api_floating_ip,
    )
    return replace(spec, openstack=cloud)


def assumed(spec: Spec, facts: CloudFacts) -> CloudFacts:
    """The cloud's answers for `without(spec)`, and for each unknown value one that passes every check."""
    cloud, site = spec.openstack, facts.site
    assert cloud
    if site and _lacks_subnet(spec):
        network = Network(UNKNOWN, UNKNOWN, cloud.port_security)
        site = replace(site, network=network, subnet=Subnet(UNKNOWN, UNKNOWN, UNKNOWN, site.cidr))
    if site and is_unknown(cloud.external_network):
        site = replace(
            site, external=Network(UNKNOWN, UNKNOWN), router=site.router and replace(site.router, gateway=UNKNOWN)
        )
    if site and is_unknown(cloud.router):
        site = replace(site, router=Router(UNKNOWN, UNKNOWN, site.external.id if site.external else None))
        facts = replace(facts, routers=None)
    pools = spec.pools.values()
    if any(is_unknown(each) for pool in pools for each in pool.security_groups):
        facts = replace(facts, security_groups=[*(facts.security_groups or ()), Entry(UNKNOWN, UNKNOWN)])
    if any(is_unknown(each) for each in (*(pool.flavor for pool in pools), cloud.bastion.flavor)):
        facts = replace(facts, flavors=[*(facts.flavors or ()), Flavor(UNKNOWN, UNKNOWN, 0, 0, 0)])
    if any(is_unknown(each) for each in (*(pool.image for pool in pools), cloud.image, cloud.bastion.image)):
        facts = replace(facts, images={**facts.images, UNKNOWN: Image(UNKNOWN, UNKNOWN)})
    return replace(facts, site=site)


def _lacks_subnet(spec: Spec) -> bool:
    assert spec.openstack
    return is_unknown(spec.openstack.network) or is_unknown(spec.openstack.subnet)
