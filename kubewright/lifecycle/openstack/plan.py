"""From the cluster file, the state and the cloud's answers to what will be built. It asks the cloud nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kubewright.backends.openstack import owned
from kubewright.backends.openstack.integration import Access
from kubewright.base.choice import Named, Thing, exactly_one, missing
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import images, networks, quota, servers
from kubewright.lifecycle.openstack.images import Flavor, Image
from kubewright.lifecycle.openstack.networks import Site
from kubewright.lifecycle.openstack.servers import Build, Record, Server, Wish
from kubewright.render import security_groups
from kubewright.spec.model import Spec

#: Neutron gives each new security group one for IPv4 and one for IPv6.
EGRESS_RULES = 2
#: The keys of `Plan.lasting` that say where the cluster is.
PLACE = ("the project", "openstack.region")


@dataclass(frozen=True)
class Past:
    """What the state holds."""

    owner: str | None = None
    #: The outputs of each cloud resource, by the resource's name.
    resources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The machines that were reached once.
    contacted: Collection[str] = ()
    #: `Plan.lasting` of the last run.
    lasting: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def records(self) -> dict[str, Record]:
        held = self.resources.items()
        return {name.removesuffix("/server"): Record.of(outputs) for name, outputs in held if name.endswith("/server")}

    @cached_property
    def ids(self) -> set[str]:
        return {held["id"] for held in self.resources.values()}

    @property
    def has_ports(self) -> bool:
        return any(name.endswith("/port") for name in self.resources)


@dataclass(frozen=True)
class Facts:
    """The cloud's answers. What is None or absent was not needed, or its look-up failed and is among `problems`."""

    project: str
    region: str = ""
    site: Site | None = None
    live: Sequence[Server] = ()
    #: By the name or id that the file gives.
    images: Mapping[str, Image] = field(default_factory=dict)
    flavors: Sequence[Flavor] | None = None
    zones: Sequence[str] | None = None
    volume_types: Sequence[Named] | None = None
    security_groups: Sequence[Named] | None = None
    balancer_flavor: str | None = None
    quotas: Mapping[str, quota.Quota] = field(default_factory=dict)
    #: What an interrupted run left. It goes before anything is made.
    leftovers: Sequence[owned.Thing] = ()
    problems: Sequence[str] = ()
    access: Access | None = None
    #: All that carries the cluster's id.
    things: Sequence[owned.Thing] | None = None


@dataclass(frozen=True)
class Plan:
    project: str
    site: Site
    wishes: Sequence[Wish]
    builds: Mapping[str, Build]
    #: The machines that had a disk, and get a new one.
    replaced: frozenset[str]
    #: The ids of existing security groups, by pool.
    security_groups: Mapping[str, Sequence[str]]
    balancer_flavor: str | None
    lasting: Mapping[str, str]
    warnings: Sequence[str]
    #: None unless the cloud controller or Cinder's driver is on.
    access: Access | None
    leftovers: Sequence[owned.Thing] = ()
    #: The ids of the servers and floating IPs that are marked as used already, or are gone.
    marked: frozenset[str] = frozenset()


def unsettled(spec: Spec, past: Past, live: Sequence[Server]) -> list[Wish]:
    """The servers that may have to be built. Only their images and flavors are looked up."""
    records, failed = past.records, _failed(past, live)
    return [
        wish
        for wish in servers.wishes(spec, records)
        if wish.name not in records or wish.name in failed or not servers.fits(wish, records[wish.name])
    ]


def has_floating_ip(spec: Spec, role: str) -> bool:
    cloud = spec.openstack
    assert cloud
    serves_api = role == "control-plane" and cloud.api_endpoint == "direct"
    return cloud.access == "floating-ips" or (cloud.access == "bastion" and (role == "bastion" or serves_api))


def decide(spec: Spec, past: Past, facts: Facts) -> Plan:
    """Raises one `Failure` with everything that stands in the way."""
    problems = list(facts.problems)
    records, wishes = past.records, servers.wishes(spec, past.records)
    builds, fresh, added = _builds(spec, past, facts, problems)
    replaced = frozenset(name for name in fresh if name in records or name in past.contacted)
    problems += servers.conflicts(spec.name, past.owner, fresh, records, facts.live)
    bastion = servers.bastion_name(spec)
    if bastion in records and bastion in replaced and (replaced - {bastion} or set(records) - set(builds)):
        problems.append(
            "openstack.bastion: nodes leave through the bastion, so it cannot be replaced in the same run;"
            " make one change first, then the other"
        )
    security_groups = {
        name: [
            found.id
            for wanted in pool.security_groups
            if (
                found := _pick(
                    f"pools.{name}.security_groups", "security group", wanted, facts.security_groups, problems
                )
            )
        ]
        for name, pool in spec.pools.items()
    }
    lasting = {"the project": facts.project} | ({"openstack.region": facts.region} if facts.region else {})
    if facts.site:
        lasting |= facts.site.lasting()
        added += Counter(
            kind for name, kind in _parts(spec, facts.site, facts.access, wishes, builds) if name not in past.resources
        )
    problems += _misplaced(past, facts, lasting)
    problems += (
        _without_port(wish) for wish in wishes if wish.name not in fresh and f"{wish.name}/port" not in past.resources
    )
    problems += quota.shortfalls(added - _freed(past, facts), facts.quotas)
    if problems:
        raise Failure("\n".join(dict.fromkeys(problems)))
    assert facts.site
    alive = {server.id for server in facts.live}
    warnings = [
        f"{wish.name}: its server is gone; `pulumi refresh` and `pulumi up` make a new one"
        for wish in wishes
        if wish.name not in fresh and records[wish.name].id not in alive
    ]
    things = facts.things or ()
    gone = past.ids - {thing.id for thing in things}
    return Plan(
        facts.project,
        facts.site,
        wishes,
        builds,
        replaced,
        security_groups,
        facts.balancer_flavor,
        lasting,
        warnings,
        facts.access,
        facts.leftovers,
        frozenset(gone | {thing.id for thing in things if thing.marked}),
    )


def _misplaced(past: Past, facts: Facts, lasting: Mapping[str, str]) -> Iterator[str]:
    """The project and region are right if the stack's things are there. An earlier release may have recorded others."""
    recorded = {held["id"] for name, held in past.resources.items() if not name.startswith("credential")}
    here = any(thing.id in recorded for thing in facts.things or ())
    before = {key: value for key, value in past.lasting.items() if not (here and key in PLACE)}
    moved = list(networks.moves(before, lasting)) if past.has_ports or past.contacted else []
    yield from moved
    if recorded and facts.things is not None and not (here or moved):
        region = f" and the region {facts.region}" if facts.region else ""
        yield (
            f"openstack.cloud: nothing that the state records is in the project {facts.project}{region}; use the"
            " credentials and `openstack.region` that the cluster is in. Only if all of it was deleted, run"
            " `pulumi refresh`"
        )


def _without_port(wish: Wish) -> str:
    """A new port would not be the server's, and the disk may hold the only copy of something."""
    fix = f"raise its number under `{wish.key}.replace`" if wish.pool else "delete it, and run `pulumi refresh`"
    return f"{wish.name}: its port was deleted, and the server cannot take another; to replace the server, {fix}"


def _failed(past: Past, live: Sequence[Server]) -> set[str]:
    """Servers that never came up. They hold nothing, and the provider would keep them as they are."""
    broken = {server.id for server in live if server.status == "ERROR" and not server.may_have_joined}
    return {name for name, record in past.records.items() if record.id in broken and name not in past.contacted}


def _builds(
    spec: Spec, past: Past, facts: Facts, problems: list[str]
) -> tuple[dict[str, Build], list[str], Counter[str]]:
    """Every server's build, the names of those to be made, and the quota that they add."""
    assert spec.openstack
    records, wishes, failed = past.records, servers.wishes(spec, past.records), _failed(past, facts.live)
    zones, live = servers.spread(wishes, records), {server.id: server for server in facts.live}
    builds = {wish.name: records[wish.name].build for wish in wishes if wish.name in records}
    fresh: list[Wish] = []
    added: Counter[str] = Counter()
    for wish in unsettled(spec, past, facts.live):
        record, image = records.get(wish.name), facts.images.get(wish.image)
        flavor = _pick(f"{wish.key}.flavor", "flavor", wish.flavor, facts.flavors, problems)
        ids = image.id if image else None, flavor.id if flavor else None
        if record and wish.name not in failed and servers.fits(wish, record, *ids):
            # The same things under other names.
            builds[wish.name] = replace(record.build, image=wish.image, flavor=wish.flavor)
            continue
        fresh.append(wish)
        if facts.zones is not None:
            unknown = (zone for zone in wish.zones if zone not in facts.zones)
            problems += (str(missing(f"{wish.key}.zones", "zone", zone, facts.zones)) for zone in unknown)
        if wish.volume_type:
            _pick(f"{wish.key}.boot_volume.type", "volume type", wish.volume_type, facts.volume_types, problems)
        needs = quota.of_server(
            flavor.cores if flavor else 0, flavor.ram if flavor else 0, wish.volume_size, wish.volume_type
        )
        # The old server goes first. One that shrinks is not counted on: its turn may come last.
        added += needs - _held(live[record.id]) if record and record.id in live else needs
        if image and flavor:
            problems += images.misfits(wish.key, image, flavor, wish.volume_size)
        image_format, user = _login(spec, wish, record, image, problems)
        builds[wish.name] = Build(
            wish.image,
            ids[0] or "",
            wish.flavor,
            ids[1] or "",
            image_format,
            user,
            zones.get(wish.name, ""),
            str(wish.volume_size),
            wish.volume_type,
            str(wish.generation),
            succeeds=record.id if record else "",
            marks_contact="yes",
        )
    room = facts.quotas.get("server_group_members", quota.Quota(10)).limit
    try:
        for name, group in servers.group(fresh, records, spec.openstack.anti_affinity, room).items():
            builds[name] = replace(builds[name], group=group)
    except Failure as failure:
        problems.append(str(failure))
    return builds, [wish.name for wish in fresh], added


def _login(spec: Spec, wish: Wish, record: Record | None, image: Image | None, problems: list[str]) -> tuple[str, str]:
    assert spec.openstack
    if record and image and not wish.pool and image.id == record.build.image_id:
        return record.build.image_format, record.build.login_user
    try:
        key = "openstack" if wish.image == spec.openstack.image else wish.key
        return images.first_login(key, image, wish.image_format, wish.login_user) if image else ("", "")
    except Failure as failure:
        own_image = not wish.pool and key == wish.key
        problems.append(f"{failure}{' beside a pool of that image, or use a better-known one' if own_image else ''}")
        return "", ""


def _pick(key: str, kind: str, wanted: str, things: Iterable[Thing] | None, problems: list[str]) -> Thing | None:
    try:
        return None if things is None else exactly_one(key, kind, wanted, things)
    except Failure as failure:
        problems.append(str(failure))
        return None


def _held(server: Server) -> Counter[str]:
    build = Record.of({"id": server.id, "metadata": server.metadata}).build
    return quota.of_server(server.cores, server.ram, int(build.volume_size), build.volume_type)


def _freed(past: Past, facts: Facts) -> Counter[str]:
    freed = Counter(thing.kind for thing in facts.leftovers if thing.kind != "instances")
    freed["security_group_rule"] += EGRESS_RULES * freed["security_group"]
    recorded = {record.id for record in past.records.values()}
    for server in facts.live:
        if past.owner and server.metadata.get(servers.OWNER) == past.owner and server.id not in recorded:
            freed += _held(server)
    return freed


def _parts(
    spec: Spec, site: Site, access: Access | None, wishes: Sequence[Wish], builds: Mapping[str, Build]
) -> list[tuple[str, str]]:
    """The name of each resource other than a server, with a quota that it takes one of."""
    cloud = spec.openstack
    assert cloud
    parts = [(f"{wish.name}/port", "port") for wish in wishes]
    parts += [(f"{wish.name}/floating-ip", "floatingip") for wish in wishes if has_floating_ip(spec, wish.role)]
    parts += {(f"server-group/{build.group}", "server_groups") for build in builds.values() if build.group}
    rules = security_groups.rules(spec, site.cidr, access)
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
        parts += [] if cloud.access == "routed" else [("api/floating-ip", "floatingip")]
    return parts
