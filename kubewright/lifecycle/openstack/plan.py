"""From the cluster file, the state and the cloud's answers to what will be built. It asks the cloud nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address

from kubewright.base import choice
from kubewright.base.choice import exactly_one, missing
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import images, leftovers, networks, ports, quota, servers
from kubewright.lifecycle.settings import refuse_changes
from kubewright.render import security_groups
from kubewright.spec.model import Spec
from kubewright.state.cloud import Access, CloudFacts, Image, PoolSubnet, Quota, Site, Thing
from kubewright.state.prior import PriorState
from kubewright.state.servers import CLUSTER_ID, DesiredServer, ResolvedServer, Server, ServerRecord

#: Neutron gives each new security group one for IPv4 and one for IPv6.
EGRESS_RULES = 2
#: The keys of `Plan.immutable` that say where the cluster is.
PLACE = ("the project", "openstack.region")
#: What a state means that records no value for these.
UNRECORDED = {"openstack.api_floating_ip": "one of its own", "openstack.port_security": "true"}


@dataclass(frozen=True)
class Plan:
    #: The entry of clouds.yaml, the region and the project.
    place: tuple[str | None, str | None, str]
    site: Site
    desired_servers: Sequence[DesiredServer]
    resolved_servers: Mapping[str, ResolvedServer]
    #: The servers that this run makes.
    fresh: frozenset[str]
    #: Those that stay in the state, and that the cloud no longer has.
    gone: Sequence[str]
    rules: Sequence[security_groups.Rule]
    #: The ids of existing security groups, by pool.
    existing_groups: Mapping[str, Sequence[str]]
    balancer_flavor: str | None
    immutable: Mapping[str, str]
    warnings: Sequence[str]
    #: None unless the cloud controller or Cinder's driver is on.
    access: Access | None
    leftovers: Sequence[Thing]
    #: What it takes of the project's quotas.
    quota: Counter[str]
    interface: str
    #: Whether Neutron has that extension.
    has_port_security: bool
    pool_subnets: Mapping[str, Sequence[PoolSubnet]]
    #: The services that the cluster does not use.
    unused: tuple[str, ...]
    #: None where Neutron may choose.
    vip_address: IPv4Address | None = None


def unsettled(
    spec: Spec, prior: PriorState, live: Sequence[Server], subnets: Mapping[str, Sequence[PoolSubnet]]
) -> list[DesiredServer]:
    """The servers that may have to be built. Only their images and flavors are looked up."""
    records, failed = prior.servers, _failed(prior, live)
    return [
        desired
        for desired in servers.desired_servers(spec, records, subnets)
        if desired.name not in records or desired.name in failed or not servers.fits(desired, records[desired.name])
    ]


def has_floating_ip(spec: Spec, role: str) -> bool:
    cloud = spec.openstack
    assert cloud
    serves_api = role == "control-plane" and cloud.api_endpoint == "direct"
    return cloud.access == "floating-ips" or (cloud.access == "bastion" and (role == "bastion" or serves_api))


def plan(spec: Spec, prior: PriorState, facts: CloudFacts) -> Plan:
    """Raises one `Failure` with everything that stands in the way."""
    assert spec.openstack
    left = leftovers.of(facts.things or (), set(prior.cloud_ids.values()))
    problems, rules = list(facts.problems), []
    records, desired_servers = prior.servers, servers.desired_servers(spec, prior.servers, facts.pool_subnets)
    resolved_servers, fresh, added = _resolve(spec, prior, facts, desired_servers, problems)
    replaced = {name for name in fresh if name in prior.nodes}
    problems += servers.conflicts(spec.name, prior.cluster_id, fresh, records, facts.live)
    bastion = servers.bastion_name(spec)
    if bastion in records and bastion in replaced and (replaced - {bastion} or set(records) - set(resolved_servers)):
        problems.append(
            "openstack.bastion: nodes leave through the bastion, so it cannot be replaced in the same run;"
            " make one change first, then the other"
        )
    existing_groups = {}
    for name, pool in spec.pools.items():
        key = f"pools.{name}.security_groups"
        found = (_pick(key, "security group", each, facts.security_groups, problems) for each in pool.security_groups)
        existing_groups[name] = [group.id for group in found if group]
    immutable = {"the project": facts.project} | ({"openstack.region": facts.region} if facts.region else {})
    if spec.openstack.api_floating_ip:
        immutable["openstack.api_floating_ip"] = str(spec.openstack.api_floating_ip)
    if not spec.openstack.port_security:
        immutable["openstack.port_security"] = "false"
    problems += (*networks.lacking(spec, facts.lacks), *_stuck(facts, left))
    warnings = list(facts.warnings)
    if facts.site:
        problems += ports.problems(spec, prior, facts, facts.site, left)
        warnings += ports.for_the_owner_only(spec, prior, facts, facts.site)
        immutable |= facts.site.immutable()
        if not prior.has_ports:  # Later the ranges cannot change, so a refusal would help nobody.
            problems += networks.overlaps(spec, facts.site, facts.endpoints)
        if "router" not in facts.lacks:
            problems += networks.unreachable(spec, facts.site, facts.routers)
        rules = security_groups.rules(spec, facts.site.cidr, service_provider(spec, facts.access))
        parts = _parts(spec, facts.site, rules, desired_servers, resolved_servers)
        added += Counter(kind for name, kind in parts if name not in prior.cloud_ids)
    problems += _misplaced(prior, facts, immutable)
    staying = [desired for desired in desired_servers if desired.name not in fresh]
    problems += (_without_port(desired) for desired in staying if f"{desired.name}/port" not in prior.cloud_ids)
    problems += quota.shortfalls(added - _freed(prior, facts, left), facts.quotas)
    if problems:
        raise Failure("\n".join(dict.fromkeys(problems)))
    assert facts.site
    alive = {server.id for server in facts.live}
    gone = [desired.name for desired in staying if records[desired.name].id not in alive]
    return Plan(
        (facts.cloud, facts.region or None, facts.project),
        facts.site,
        desired_servers,
        resolved_servers,
        frozenset(fresh),
        gone,
        rules,
        existing_groups,
        facts.balancer_flavor,
        immutable,
        [*(f"{name}: its server is gone; `pulumi up --refresh` makes a new one" for name in gone), *warnings],
        facts.access,
        left,
        added,
        facts.interface,
        "port-security" not in facts.lacks,
        facts.pool_subnets,
        spec.openstack.unused_services(spec.addons),
        ports.vip_address(spec, prior, facts, facts.site),
    )


def service_provider(spec: Spec, access: Access | None) -> str | None:
    """The Octavia provider of Services' load balancers, or None if they get none."""
    return access.octavia_provider or "" if spec.addons.cloud_controller and access and access.has_octavia else None


def _contacted(prior: PriorState) -> set[str]:
    """By any step that a machine has had: a killed replacement deletes only some of them."""
    return {name for name, node in prior.nodes.items() if node.contact or node.active}


def _misplaced(prior: PriorState, facts: CloudFacts, immutable: Mapping[str, str]) -> Iterator[str]:
    """The project and region are right if the stack's things are there. An earlier release may have recorded others."""
    recorded = {found for name, found in prior.cloud_ids.items() if name not in prior.credentials}
    here = any(thing.id in recorded for thing in facts.things or ())
    before = {key: value for key, value in prior.cloud_settings.items() if not (here and key in PLACE)}
    has_machines = prior.has_ports or _contacted(prior)
    now = {**UNRECORDED, **immutable}
    moved = list(refuse_changes(UNRECORDED | before, now, "under existing machines")) if has_machines else []
    yield from moved
    if recorded and facts.things is not None and not (here or moved):
        region = f" and the region {facts.region}" if facts.region else ""
        yield (
            f"openstack.cloud: nothing that the state records is in the project {facts.project}{region}; use the"
            " credentials and `openstack.region` that the cluster is in. Only if all of it was deleted, run"
            " `pulumi refresh`"
        )


def _stuck(facts: CloudFacts, left: Sequence[Thing]) -> Iterator[str]:
    for thing in (each for each in facts.things or () if each.broken and each not in left):
        yield leftovers.in_error(thing, "`pulumi up --refresh`, which makes a new one and keeps the floating IP")
    for server in facts.soft_deleted:
        yield (
            f"{server.name}: its server was deleted, and keeps its port while Nova can restore it; run `openstack"
            f" server restore {server.id}`, or `openstack server delete --force {server.id}` and `pulumi refresh`"
        )


def _without_port(desired: DesiredServer) -> str:
    """A new port would not be the server's, and the disk may hold the only copy of something."""
    fix = f"raise its number under `{desired.key}.replace`" if desired.pool else "delete it, and run `pulumi refresh`"
    return f"{desired.name}: its port was deleted, and the server cannot take another; to replace the server, {fix}"


def _failed(prior: PriorState, live: Sequence[Server]) -> set[str]:
    """Servers that never came up. They hold nothing, and the provider would keep them as they are."""
    broken = {server.id for server in live if server.status == "ERROR" and not server.may_have_joined}
    return {name for name, record in prior.servers.items() if record.id in broken} - _contacted(prior)


def _resolve(
    spec: Spec, prior: PriorState, facts: CloudFacts, wanted: Sequence[DesiredServer], problems: list[str]
) -> tuple[dict[str, ResolvedServer], list[str], Counter[str]]:
    """Every server, the names of those to be made, and the quota that they add."""
    assert spec.openstack
    records, failed = prior.servers, _failed(prior, facts.live)
    zones, live = servers.spread(wanted, records), {server.id: server for server in facts.live}
    resolved_servers = {desired.name: records[desired.name].resolved for desired in wanted if desired.name in records}
    fresh: list[DesiredServer] = []
    added: Counter[str] = Counter()
    for desired in unsettled(spec, prior, facts.live, facts.pool_subnets):
        record, image = records.get(desired.name), facts.images.get(desired.image)
        flavor = _pick(f"{desired.key}.flavor", "flavor", desired.flavor, facts.flavors, problems)
        ids = image.id if image else None, flavor.id if flavor else None
        if record and desired.name not in failed and servers.fits(desired, record, *ids):
            # The same things under other names.
            resolved_servers[desired.name] = replace(record.resolved, image=desired.image, flavor=desired.flavor)
            continue
        fresh.append(desired)
        if facts.zones is not None:
            unknown = (zone for zone in desired.zones if zone not in facts.zones)
            problems += (str(missing(f"{desired.key}.zones", "zone", zone, facts.zones)) for zone in unknown)
        if desired.volume_type:
            _pick(f"{desired.key}.boot_volume.type", "volume type", desired.volume_type, facts.volume_types, problems)
        if image and flavor:
            problems += images.misfits(desired.key, image, flavor, desired.volume_size)
        image_format, user = _login(spec, desired, record, image, problems)
        resolved_servers[desired.name] = resolved = ResolvedServer(
            desired.image,
            ids[0] or "",
            desired.flavor,
            ids[1] or "",
            image_format,
            user,
            zones.get(desired.name, ""),
            str(desired.volume_size),
            desired.volume_type,
            str(desired.generation),
            succeeds=record.id if record else "",
            tags_contact="yes",
            volumes=desired.volumes,
            networks=desired.networks,
        )
        for name, _, kind in resolved.data_volumes:
            if kind:
                _pick(f"{desired.key}.volumes.{name}.type", "volume type", kind, facts.volume_types, problems)
        needs = quota.of_server(flavor.cores if flavor else 0, flavor.ram if flavor else 0, resolved)
        # The old server goes first. One that shrinks is not counted on: its turn may come last.
        added += needs - _held(live[record.id]) if record and record.id in live else needs
    room = facts.quotas.get("server_group_members", Quota(10)).limit
    try:
        for name, group in servers.group(fresh, records, spec.openstack.anti_affinity, room).items():
            resolved_servers[name] = replace(resolved_servers[name], group=group)
    except Failure as failure:
        problems.append(str(failure))
    return resolved_servers, [desired.name for desired in fresh], added


def _login(
    spec: Spec, desired: DesiredServer, record: ServerRecord | None, image: Image | None, problems: list[str]
) -> tuple[str, str]:
    assert spec.openstack
    if record and image and not desired.pool and image.id == record.resolved.image_id:
        return record.resolved.image_format, record.resolved.login_user
    try:
        key = "openstack" if desired.image == spec.openstack.image else desired.key
        return images.first_login(key, image, desired.image_format, desired.login_user) if image else ("", "")
    except Failure as failure:
        own_image = not desired.pool and key == desired.key
        problems.append(f"{failure}{' beside a pool of that image, or use a better-known one' if own_image else ''}")
        return "", ""


def _pick(
    key: str, kind: str, wanted: str, things: Iterable[choice.Thing] | None, problems: list[str]
) -> choice.Thing | None:
    try:
        return None if things is None else exactly_one(key, kind, wanted, things)
    except Failure as failure:
        problems.append(str(failure))
        return None


def _held(server: Server) -> Counter[str]:
    resolved = ServerRecord.of({"id": server.id, "metadata": server.metadata}).resolved
    return quota.of_server(server.cores, server.ram, resolved)


def _freed(prior: PriorState, facts: CloudFacts, left: Sequence[Thing]) -> Counter[str]:
    freed = Counter(thing.kind for thing in left if thing.kind != "instances")
    freed["security_group_rule"] += EGRESS_RULES * freed["security_group"]
    recorded = {record.id for record in prior.servers.values()}
    for server in facts.live:
        if prior.cluster_id and server.metadata.get(CLUSTER_ID) == prior.cluster_id and server.id not in recorded:
            freed += _held(server)
    return freed


def _parts(
    spec: Spec,
    site: Site,
    rules: Sequence[security_groups.Rule],
    desired_servers: Sequence[DesiredServer],
    resolved_servers: Mapping[str, ResolvedServer],
) -> list[tuple[str, str]]:
    """The name of each resource other than a server, with a quota that it takes one of."""
    cloud = spec.openstack
    assert cloud
    parts = [(f"{desired.name}/port", "port") for desired in desired_servers]
    parts += [
        (f"{it.name}/port/{label}", "port") for it in desired_servers for label in it.networks.split(",") if label
    ]
    parts += [(f"{it.name}/floating-ip", "floatingip") for it in desired_servers if has_floating_ip(spec, it.role)]
    parts += {(f"server-group/{it.group}", "server_groups") for it in resolved_servers.values() if it.group}
    parts += [(rule.name, "security_group_rule") for rule in rules]
    for group in {rule.group for rule in rules}:
        kinds = ("security_group", *["security_group_rule"] * EGRESS_RULES)
        parts += [(f"{group}/security-group", kind) for kind in kinds]
    if not site.subnet:
        parts += [("network", "network"), ("subnet", "subnet"), ("router-interface", "port")]
        parts.append(("subnet", "port"))  # DHCP's
        parts += [] if site.router else [("router", "router")]
    if cloud.api_endpoint != "direct":
        parts.append(("api/port" if cloud.api_endpoint == "vip" else "api/load-balancer", "port"))
        parts += [("api/load-balancer", "load_balancer")] if cloud.api_endpoint == "octavia" else []
        parts += [] if cloud.access == "routed" or cloud.api_floating_ip else [("api/floating-ip", "floatingip")]
    return parts
