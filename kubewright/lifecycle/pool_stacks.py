"""What a cluster must not do under the stacks of its pools, and what such a stack must not do to its cluster."""

from collections.abc import Iterator, Mapping
from ipaddress import IPv4Address, IPv4Network

from kubewright.base.diagnosis import Diagnosis
from kubewright.lifecycle.decision import Machines
from kubewright.render.pool_stacks import shared_images
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.spec.values import minor
from kubewright.state.pool_stacks import ROTATED, SHARED_ADDRESS, Applied, PoolStatus, Published, SeenCluster, SeenPool
from kubewright.state.prior import PriorState
from kubewright.state.records import LastUpdate

#: How many minor releases a kubelet and kube-proxy may be behind the API server.
SKEW = 3


def in_use(cluster: str, pool: str, seen: SeenPool) -> Diagnosis:
    return Diagnosis(
        cluster,
        "pool-stack-in-use",
        f"another stack runs its pool {pool}, with {len(seen.nodes)} node{'s' * (len(seen.nodes) != 1)}",
        fix=f"destroy that stack first; if it is lost, end its machines and run `kubewright give-up --pool {pool}`",
    )


def behind(published: Published, applied: Applied | None) -> list[str]:
    """What the pool's nodes lack of what is published."""
    if applied is None:
        return ["a first `up` that finishes"]
    lacking = [f"the last step of rotation.{key}" for key in ROTATED if _lags(applied, published.rotation, key)]
    lacking += [f"the image {image}" for image in published.images if image not in applied.images]
    return lacking + ["the controllers' addresses"] * (applied.api_servers != published.api_servers)


def waits_for(cluster: str, pool: str, lacking: list[str]) -> Diagnosis:
    return Diagnosis(
        cluster,
        "pool-stack-behind",
        f"the nodes of its pool {pool} lack {', '.join(lacking)}",
        fix="run `pulumi up` in that pool's stack, and then here again",
    )


def _lags(applied: Applied | None, positions: Mapping[str, int], key: str) -> bool:
    return applied is None or applied.rotation.get(key, 0) < positions.get(key, 0)


def concerned(spec: Spec, prior: PriorState, machines: Machines) -> bool:
    """Whether `of_the_cluster` may refuse the change.

    An upgrade or a rotation's step that has begun has passed already, and its retry may be what brings the API back.
    """
    wanted, (version, begun) = rotation.positions(spec), prior.claimed or ("", _reached(prior))
    moves = any(wanted.get(key) not in (_reached(prior).get(key), begun.get(key)) for key in ROTATED)
    return any(
        name not in spec.pool_stacks
        or moves
        or spec.kubernetes.minor not in (minor(each.settings["kubernetes"]["version"]), minor(version))
        or not (SHARED_ADDRESS in each.api_servers or _staying(spec, machines, each.api_servers) == {*each.api_servers})
        for name, each in prior.pool_stacks.items()
    )


def _staying(spec: Spec, machines: Machines, controllers: Mapping[str, str]) -> set[str]:
    """Of those, by name and address. In a cloud, a node keeps its port."""
    names = {node.name for node in spec.controllers}
    return {name for name, at in controllers.items() if name in names and machines.addresses.get(name, at) == at}


def _reached(prior: PriorState) -> Mapping[str, int]:
    return prior.smoke_test.rotation if prior.smoke_test else {}


def of_the_cluster(spec: Spec, prior: PriorState, machines: Machines, seen: Mapping[str, SeenPool]) -> Iterator[str]:
    wanted, reached = rotation.positions(spec), _reached(prior)
    for name, pool in seen.items():
        applied = pool.status.applied
        if not pool.in_use:
            continue
        if name not in spec.pool_stacks:
            yield f"pool_stacks.{name}: cannot be taken out yet\n{in_use(spec.name, name, pool)}"
            continue
        moving = (key for key in ROTATED if wanted.get(key, 0) > reached.get(key, 0))
        if lacking := [f"the last step of rotation.{key}" for key in moving if _lags(applied, reached, key)]:
            yield f"rotation: cannot take its next step yet\n{waits_for(spec.name, name, lacking)}"
        oldest = min((minor(node.version) for node in pool.nodes.values() if node.version), default=None)
        if oldest and spec.kubernetes.minor > max(oldest + SKEW, *map(minor, prior.running_versions), 0):
            yield (
                f"kubernetes.version: the pool {name} has kubelets of 1.{oldest}, which may be {SKEW} minor releases"
                " behind the API and no more; upgrade that pool's stack first"
            )
        known = applied.api_servers if applied else prior.pool_stacks[name].api_servers
        if SHARED_ADDRESS not in known and not _staying(spec, machines, known):
            yield (
                f"pools: every controller that the nodes of the pool {name} know would go; keep one of them until"
                " that pool's stack has run `pulumi up` with the new ones"
            )


def other_owner(pool: str, status: PoolStatus, own_id: str | None) -> Diagnosis | None:
    if status.owner in ("", own_id):
        return None
    return Diagnosis(
        pool,
        "pool-taken",
        "another stack runs this pool, so nothing was changed",
        fix=f"select that stack; if it is lost, end its machines, and run `kubewright give-up --pool {pool}` in the"
        " cluster's stack",
    )


def records_in(status: PoolStatus) -> dict[str, LastUpdate]:
    """For `updates.outdated`. The cluster keeps a pool's last update, as controllers keep the cluster's."""
    return {"the cluster": status.update} if status.update.serial else {}


def of_the_pool(spec: Spec, prior: PriorState, cluster: SeenCluster) -> Iterator[str]:
    published, wanted = cluster.published, spec.kubernetes.minor
    if taken := other_owner(published.pool, cluster.pool.status, prior.cluster_id):
        yield str(taken)
    version = published.settings["kubernetes"]["version"]
    if not 0 <= minor(version) - wanted <= SKEW:
        yield (
            f"kubernetes.version: the cluster runs {version}, so its nodes must be from 1.{minor(version) - SKEW} to"
            f" 1.{minor(version)}; set one of those"
        )
    if lacking := sorted(set(published.images) - set(shared_images(spec))):
        yield (
            f"the cluster's pods need the image {lacking[0]}, which this release of kubewright does not have;"
            " use the release that the cluster's stack uses"
        )
    room = spec.network.pods.num_addresses // 256 - cluster.other_nodes
    if len(spec.nodes) > max(room, len(cluster.pool.nodes)):
        yield (
            f"pools.{published.pool}: the cluster's network.pods ({spec.network.pods}) has room for {max(room, 0)} of"
            f" these {len(spec.nodes)} nodes; have fewer"
        )


def outside_its_range(spec: Spec, published: Published, machines: Machines) -> Iterator[str]:
    pool, ranges = spec.pools[published.pool], [*map(IPv4Network, published.addresses)]
    extra = (address for addresses in pool.extra_addresses.values() for address in addresses)
    known = [*(it for it in machines.addresses.values() if it[:1].isdigit()), *pool.addresses.values(), *extra]
    outside = [str(it) for it in known if not any(IPv4Address(it) in each for each in ranges)]
    if spec.openstack and machines.cloud:
        subnet = machines.cloud.site.cidr
        if len(pool.addresses) < len(spec.nodes) and not any(map(subnet.subnet_of, ranges)):
            outside.append(f"all of {subnet}, from which Neutron chooses for a node with no entry in `addresses`")
        if spec.openstack.access == "floating-ips" and all(each.subnet_of(subnet) for each in ranges):
            outside.append("the range of the floating IPs")
    if outside:
        yield (
            f"pools.{published.pool}: the cluster allows its nodes {', '.join(published.addresses)}, and not"
            f" {', '.join(outside[:5])}; have its owners add that to `pool_stacks.{published.pool}.addresses`"
        )
