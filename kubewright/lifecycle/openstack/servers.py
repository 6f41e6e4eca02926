"""What each server is built from, and whether the one that exists may stay."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from kubewright.base.errors import Failure
from kubewright.spec.model import ImageFormat, Spec

PREFIX = "kubewright_"
#: Metadata keys: the cluster's id, and its name.
OWNER, CLUSTER = f"{PREFIX}owner", f"{PREFIX}cluster"
#: Set once the state has the server, and before first contact can begin. It is no input of the resource.
CONTACTED = f"{PREFIX}contacted"


@dataclass(frozen=True)
class Wish:
    """A server as the cluster file describes it."""

    name: str
    #: The section of the file that describes it.
    key: str
    role: str
    pool: str | None
    image: str
    flavor: str
    image_format: ImageFormat | None = None
    login_user: str | None = None
    zones: tuple[str, ...] = ()
    volume_size: int = 0
    volume_type: str = ""
    generation: int = 0


@dataclass(frozen=True)
class Build:
    """A server as it is built. This is its metadata, and so its record in the state."""

    image: str = ""
    image_id: str = ""
    flavor: str = ""
    flavor_id: str = ""
    image_format: str = ""
    login_user: str = ""
    zone: str = ""
    volume_size: str = "0"
    volume_type: str = ""
    generation: str = "0"
    #: `<policy>/<scope>/<number>`.
    group: str = ""
    #: The id of the server that this one took the place of.
    succeeds: str = ""
    #: Whether it gets `CONTACTED`. The servers of earlier releases do not.
    marks_contact: str = ""

    def metadata(self) -> dict[str, str]:
        return {PREFIX + key: value for key, value in asdict(self).items() if value}


@dataclass(frozen=True)
class Record:
    id: str
    build: Build
    #: Where it runs, also if no zone was asked for.
    zone: str = ""

    @classmethod
    def of(cls, outputs: Mapping[str, Any]) -> "Record":
        held = outputs.get("metadata") or {}
        build = Build(**{each.name: held[PREFIX + each.name] for each in fields(Build) if PREFIX + each.name in held})
        return cls(outputs["id"], build, build.zone or outputs.get("availabilityZone") or "")


def bastion_name(spec: Spec) -> str:
    return f"{spec.name}-bastion"


def wishes(spec: Spec, records: Mapping[str, Record]) -> list[Wish]:
    assert spec.openstack
    found = []
    for node in spec.nodes:
        pool = spec.pools[node.pool]
        assert pool.image and pool.flavor
        volume = pool.boot_volume
        found.append(
            Wish(
                node.name,
                f"pools.{node.pool}",
                node.role,
                node.pool,
                pool.image,
                pool.flavor,
                pool.image_format,
                pool.login_user,
                pool.zones,
                volume.size if volume else 0,
                (volume and volume.type) or "",
                node.generation,
            )
        )
    if spec.openstack.access == "bastion":
        found.append(_bastion(spec, found[0], records.get(bastion_name(spec))))
    return found


def _bastion(spec: Spec, controller: Wish, record: Record | None) -> Wish:
    """What it takes from the cluster it takes once: it must stay while the nodes behind it are replaced."""
    cloud = spec.openstack
    assert cloud
    login: tuple[ImageFormat | None, str | None] = (None, None)
    if record and record.build.image:
        image, flavor = cloud.bastion.image or record.build.image, cloud.bastion.flavor or record.build.flavor
        size, volume_type = int(record.build.volume_size), record.build.volume_type
    else:
        image, flavor = (
            cloud.bastion.image or cloud.image or controller.image,
            cloud.bastion.flavor or controller.flavor,
        )
        size, volume_type = controller.volume_size, controller.volume_type
    if not (record and image in (record.build.image, record.build.image_id)):
        if image == cloud.image:
            login = cloud.image_format, cloud.login_user
        elif image == controller.image:
            login = controller.image_format, controller.login_user
    return Wish(bastion_name(spec), "openstack.bastion", "bastion", None, image, flavor, *login, (), size, volume_type)


def fits(wish: Wish, record: Record, image_id: str | None = None, flavor_id: str | None = None) -> bool:
    """Whether the server may stay. The ids are what the wish's names mean today, if they were looked up."""
    build = record.build
    return (
        (wish.image in (build.image, build.image_id) or image_id == build.image_id)
        and (wish.flavor in (build.flavor, build.flavor_id) or flavor_id == build.flavor_id)
        and wish.image_format in (None, build.image_format)
        and wish.login_user in (None, build.login_user)
        and (not wish.zones or record.zone in wish.zones)
        and (str(wish.volume_size), wish.volume_type) == (build.volume_size, build.volume_type)
        and str(wish.generation) == build.generation
    )


def spread(wanted: Sequence[Wish], records: Mapping[str, Record]) -> dict[str, str]:
    """A zone for each server whose pool names some. A server keeps its own; the others go to the emptiest."""
    held = {wish.name: records[wish.name].zone for wish in wanted if wish.name in records}
    zones = {wish.name: held[wish.name] for wish in wanted if held.get(wish.name) in wish.zones}
    load = Counter((wish.pool, zones[wish.name]) for wish in wanted if wish.name in zones)
    for wish in wanted:
        if wish.zones and wish.name not in zones:
            _, _, zones[wish.name] = min((load[wish.pool, zone], at, zone) for at, zone in enumerate(wish.zones))
            load[wish.pool, zones[wish.name]] += 1
    return zones


def group(fresh: Sequence[Wish], records: Mapping[str, Record], policy: str, room: int) -> dict[str, str]:
    """A server group for each server about to be built. `room` is the quota of members, negative for none.

    Servers that leave still count, since they go last.
    """
    grouped = [wish for wish in fresh if wish.pool and policy != "none"]

    def series(wish: Wish) -> str:
        return f"{policy}/{f'pool-{wish.pool}' if wish.role == 'worker' else wish.role}/"

    held = {name: record.build.group for name, record in records.items()}
    groups = {wish.name: held[wish.name] for wish in grouped if held.get(wish.name, "").startswith(series(wish))}
    load = Counter(held.values())
    for wish in grouped:
        if wish.name in groups:
            continue
        number = 1
        while 0 <= room <= load[f"{series(wish)}{number}"]:
            if policy == "hard" or not room:
                fix = "`soft`" if room else "`none`"
                raise Failure(
                    f"{wish.key}: the quota allows {room} servers in a server group, too few to keep these apart;"
                    f" have server_group_members raised, or set `openstack.anti_affinity` to {fix}"
                )
            number += 1
        groups[wish.name] = f"{series(wish)}{number}"
        load[groups[wish.name]] += 1
    return groups


@dataclass(frozen=True)
class Server:
    """A server that the cloud has."""

    id: str
    name: str
    metadata: Mapping[str, str]
    status: str = "ACTIVE"
    cores: int = 0
    ram: int = 0

    @property
    def marks_contact(self) -> bool:
        return f"{PREFIX}marks_contact" in self.metadata

    @property
    def may_have_joined(self) -> bool:
        return CONTACTED in self.metadata or not self.marks_contact


def conflicts(
    cluster: str, owner: str | None, building: Collection[str], records: Mapping[str, Record], live: Sequence[Server]
) -> Iterator[str]:
    """Servers that this state must neither build a second time nor take for leftovers."""
    ours = [server for server in live if owner and server.metadata.get(OWNER) == owner]
    foreign = [
        server.name
        for server in live
        if server not in ours and (server.metadata.get(CLUSTER) == cluster or server.name in building)
    ]
    if foreign and building:
        yield (
            f"name: the project has servers of a cluster {cluster!r} that this stack did not make:"
            f" {', '.join(sorted(foreign))}; use the state that made them, delete them, or choose another name"
        )
    # An interrupted run cannot leave this: a server's successor is made only once its deletion is recorded.
    if newer := [server.name for server in ours if server.name in records and records[server.name].id != server.id]:
        yield (
            f"the stack's state is older than the cluster: it records other servers for {', '.join(sorted(newer))};"
            " use the newest state"
        )
