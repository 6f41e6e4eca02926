"""A pool's stack tells its cluster that it runs the pool, which update is its last, and when it has left."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle import pool_stacks as guards
from kubewright.remote import local_volumes, nodes, pool_stacks
from kubewright.remote.api import Api
from kubewright.state.pool_stacks import Applied, Joined, PoolStatus, SeenPool
from kubewright.state.records import LastUpdate, OfCluster, Update, UpdateEnd
from kubewright.steps import update
from kubewright.steps.context import Context
from kubewright.steps.pool_stack import take_out, unless_gone

EFFECT = "the cluster is told of this update"
DRAINS_AT_ONCE = 8


class Serial(OfCluster):
    name: str
    pool: str
    serial: int
    run: str
    version: str
    #: At the end of an update that has reached every node.
    applied: Applied | None = None


class End(UpdateEnd, kw_only=True):
    cluster: str
    pool: str
    drain_seconds: int


class Drain(OfCluster):
    cluster: str
    pool: str
    drain_seconds: int


def run(args: Joined, context: Context) -> None:
    """Before any machine is made. From now on the cluster is not destroyed, and no CA is dropped, under this stack."""
    pool, positions = args.published.pool, args.published.rotation

    def no_further(status: PoolStatus) -> PoolStatus:
        """A cluster may take back a step of a rotation that it did not finish, and then these nodes do too."""
        if not (applied := status.applied):
            return status
        rotation = {key: min(at, positions.get(key, 0)) for key, at in applied.rotation.items()}
        return replace(status, applied=replace(applied, rotation=rotation))

    with context.api(pool) as api:
        _change(api, pool, args.cluster_id, no_further)
        if pool_stacks.published(api, pool)[0] != args.published:
            raise Failure(f"{pool}: the cluster's settings have changed since this run began; run `pulumi up` again")


def claim(args: Serial, context: Context) -> None:
    with context.api(args.pool) as api:
        _record(api, args, finished=False)


def confirm(args: Serial, context: Context) -> None:
    """It follows any destroy that was broken off, after which no join would run to lift the cordons."""
    with context.api(args.pool) as api:
        for name, node in nodes.listed(api, args.pool).items():
            if name.startswith(f"{args.name}-") and node["spec"].get("unschedulable"):
                nodes.uncordon(api, name)
        _record(api, args, finished=True)


def _record(api: Api, args: Serial, finished: bool) -> None:
    def recorded(status: PoolStatus) -> PoolStatus:
        update.refuse_outdated(args.name, Update(args.serial, args.run, finished), guards.records_in(status))
        last = LastUpdate(args.serial, args.run, finished, time=update.now(), version=args.version)
        return replace(status, update=last, applied=args.applied or status.applied)

    _change(api, args.pool, args.cluster_id, recorded)


def _change(api: Api, pool: str, owner: str, change: Callable[[PoolStatus], PoolStatus]) -> None:
    def as_owner(status: PoolStatus) -> PoolStatus:
        if taken := guards.other_owner(pool, status, owner):
            raise taken
        return replace(change(status), owner=owner)

    pool_stacks.change_status(api, pool, as_owner)


def check_and_drain(args: End, context: Context) -> None:
    """The first step of a destroy."""
    with _as_owner(context, args.cluster, args.pool, args.cluster_id) as found:
        if not found:
            return
        api, seen = found
        update.refuse_outdated_destroy(args, guards.records_in(seen.status))
        _drain(api, seen, args.drain_seconds, context)
        # The state is about to lose its record of the update's end, and must not then look older than the pool.
        _change(api, args.pool, args.cluster_id, lambda it: replace(it, update=replace(it.update, finished=False)))


def drain(args: Drain, context: Context) -> None:
    """For a stack that has no record of a finished update. In any other, it finds the nodes drained."""
    with _as_owner(context, args.cluster, args.pool, args.cluster_id) as found:
        if found:
            _drain(*found, args.drain_seconds, context)


def _drain(api: Api, seen: SeenPool, seconds: int, context: Context) -> None:
    """The cluster lives on, so pods leave within their budgets."""

    def drain_one(name: str) -> None:
        with context.api(name) as own:
            nodes.drain(own, name, seconds)

    for name in seen.nodes:
        local_volumes.refuse_loss(api, name)
    try:
        for name in seen.nodes:  # All first, or pods would move from one to the next.
            nodes.cordon(api, name)
        with ThreadPoolExecutor(DRAINS_AT_ONCE) as threads:
            list(threads.map(drain_one, seen.nodes))
    except BaseException:
        for name in seen.nodes:
            nodes.uncordon(api, name)
        raise


def delete(args: Joined, context: Context) -> None:
    """The last step of a destroy, once the machines are gone."""
    published = args.published
    with _as_owner(context, published.name, published.pool, args.cluster_id) as found:
        if found:
            take_out(found[0], published.name, published.pool)


@contextlib.contextmanager
def _as_owner(context: Context, cluster: str, pool: str, owner: str) -> Iterator[tuple[Api, SeenPool] | None]:
    """None if the cluster has given this stack up, or the user says that the cluster is gone."""
    with contextlib.ExitStack() as stack:
        try:
            api = stack.enter_context(context.api(pool, patience=5))
            pool_stacks.published(api, pool)
        except Diagnosis as found:
            found.fix += ", and run `pulumi up` with it, since a destroy goes by the state's"
            unless_gone(found, "the pool's nodes cannot be taken out of the cluster")
            yield None
        else:
            seen = pool_stacks.seen_pool(api, cluster, pool)
            yield (api, seen) if seen.status.owner == owner else None
