"""What each server is built from, and whether the one that exists may stay."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from kubewright.base.diagnosis import NEWEST_STATE
from kubewright.base.errors import Failure
from kubewright.spec.model import Spec
from kubewright.spec.openstack_keys import ImageFormat
from kubewright.state.cloud import PoolSubnet
from kubewright.state.servers import CLUSTER, CLUSTER_ID, DesiredServer, Server, ServerRecord


def bastion_name(spec: Spec) -> str:
    return f"{spec.name}-bastion"


def desired_servers(
    spec: Spec, records: Mapping[str, ServerRecord], subnets: Mapping[str, Sequence[PoolSubnet]]
) -> list[DesiredServer]:
    assert spec.openstack
    found = []
    for node in spec.nodes:
        pool = spec.pools[node.pool]
        assert pool.image and pool.flavor
        volume = pool.boot_volume
        volumes = [(name, each.size, each.type or "") for name, each in pool.volumes.items()]
        found.append(
            DesiredServer(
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
                json.dumps(volumes) if volumes else "",
                ",".join(each.label for each in subnets.get(node.pool, ())),
            )
        )
    if spec.openstack.access == "bastion":
        found.append(_bastion(spec, found[0] if found else _of_an_empty_pool(spec), records.get(bastion_name(spec))))
    return found


def _of_an_empty_pool(spec: Spec) -> DesiredServer:
    """What a pool's stack with no node makes its bastion from."""
    [(name, pool)] = spec.pools.items()
    login, volume = (pool.image_format, pool.login_user), pool.boot_volume
    disk = (volume.size, volume.type or "") if volume else (0, "")
    return DesiredServer("", f"pools.{name}", "worker", name, pool.image or "", pool.flavor or "", *login, (), *disk)


def _bastion(spec: Spec, controller: DesiredServer, record: ServerRecord | None) -> DesiredServer:
    """What it takes from the cluster it takes once: it must stay while the nodes behind it are replaced."""
    cloud = spec.openstack
    assert cloud
    login: tuple[ImageFormat | None, str | None] = (None, None)
    if record and record.resolved.image:
        image, flavor = record.resolved.image, record.resolved.flavor
        size, volume_type = int(record.resolved.volume_size), record.resolved.volume_type
    else:
        image, flavor = cloud.image or controller.image, controller.flavor
        size, volume_type = controller.volume_size, controller.volume_type
    image, flavor = cloud.bastion.image or image, cloud.bastion.flavor or flavor
    if not (record and image in (record.resolved.image, record.resolved.image_id)):
        if image == cloud.image:
            login = cloud.image_format, cloud.login_user
        elif image == controller.image:
            login = controller.image_format, controller.login_user
    return DesiredServer(
        bastion_name(spec), "openstack.bastion", "bastion", None, image, flavor, *login, (), size, volume_type
    )


def fits(
    desired: DesiredServer, record: ServerRecord, image_id: str | None = None, flavor_id: str | None = None
) -> bool:
    """Whether the server may stay. The ids are what the desired names mean today, if they were looked up."""
    resolved = record.resolved
    return (
        (desired.image in (resolved.image, resolved.image_id) or image_id == resolved.image_id)
        and (desired.flavor in (resolved.flavor, resolved.flavor_id) or flavor_id == resolved.flavor_id)
        and desired.image_format in (None, resolved.image_format)
        and desired.login_user in (None, resolved.login_user)
        and (not desired.zones or record.zone in desired.zones)
        and (str(desired.volume_size), desired.volume_type) == (resolved.volume_size, resolved.volume_type)
        and (desired.volumes, desired.networks) == (resolved.volumes, resolved.networks)
        and str(desired.generation) == resolved.generation
    )


def spread(wanted: Sequence[DesiredServer], records: Mapping[str, ServerRecord]) -> dict[str, str]:
    """A zone for each server whose pool names some. A server keeps its own; the others go to the emptiest."""
    held = {desired.name: records[desired.name].zone for desired in wanted if desired.name in records}
    zones = {desired.name: held[desired.name] for desired in wanted if held.get(desired.name) in desired.zones}
    load = Counter((desired.pool, zones[desired.name]) for desired in wanted if desired.name in zones)
    for desired in wanted:
        if desired.zones and desired.name not in zones:
            counts = [load[desired.pool, zone] for zone in desired.zones]
            zones[desired.name] = desired.zones[counts.index(min(counts))]
            load[desired.pool, zones[desired.name]] += 1
    return zones


def group(
    fresh: Sequence[DesiredServer], records: Mapping[str, ServerRecord], policy: str, room: int
) -> dict[str, str]:
    """A server group for each server about to be built. `room` is the quota of members, negative for none.

    Servers that leave still count, since they go last.
    """
    grouped = [desired for desired in fresh if desired.pool and policy != "none"]

    def series(desired: DesiredServer) -> str:
        return f"{policy}/{f'pool-{desired.pool}' if desired.role == 'worker' else desired.role}/"

    held = {name: record.resolved.group for name, record in records.items()}
    groups, load = {}, Counter(held.values())
    for desired in grouped:
        if held.get(desired.name, "").startswith(series(desired)):
            groups[desired.name] = held[desired.name]
            continue
        number = 1
        while 0 <= room <= load[f"{series(desired)}{number}"]:
            if policy == "hard" or not room:
                fix = "`soft`" if room else "`none`"
                raise Failure(
                    f"{desired.key}: the quota allows {room} servers in a server group, too few to keep these apart;"
                    f" have server_group_members raised, or set `openstack.anti_affinity` to {fix}"
                )
            number += 1
        groups[desired.name] = f"{series(desired)}{number}"
        load[groups[desired.name]] += 1
    return groups


def conflicts(
    cluster: str,
    cluster_id: str | None,
    building: Collection[str],
    records: Mapping[str, ServerRecord],
    live: Sequence[Server],
) -> Iterator[str]:
    """Servers that this state must neither build a second time nor take for leftovers."""
    ours = [server for server in live if cluster_id and server.metadata.get(CLUSTER_ID) == cluster_id]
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
            f" {NEWEST_STATE}"
        )
