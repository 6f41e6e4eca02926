"""Gives up hosts that will never be cleaned, and says what each may still hold; or a pool whose stack is lost."""

from collections.abc import Iterator, Sequence

from kubewright.base.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.remote import pool_stacks
from kubewright.state.export import Export
from kubewright.state.records import RemovedHost
from kubewright.steps import pool_stack

#: The keys under `rotation` that end what a controller holds. Clients believe any server under the root.
OF_A_CONTROLLER = ["root_ca", "kubernetes_ca", "etcd_ca", "front_proxy_ca", "service_account_key", "encryption_key"]


def give_up(stack: str | None, component: str | None, names: Sequence[str]) -> list[RemovedHost]:
    """It reads the state as it is stored, since a destroy that failed has left too little for a `LiveCluster`."""
    state = Export.of_stack(stack)
    waiting = state.prior(component := state.choose(component)).hosts_not_cleaned
    known = sorted({host.target["name"] for host in waiting})
    if unknown := sorted(set(names) - set(known)):
        others = f"those that wait are {', '.join(known)}" if known else "none does"
        raise Failure(
            f"no host named {', '.join(unknown)} waits to be cleaned, and {others}; "
            "a host waits once `pulumi up` or `pulumi destroy` has tried to remove it"
        )
    state.forget_hosts(stack, component, names)
    return [host for host in waiting if host.target["name"] in names]


def give_up_pool(stack: str | None, component: str | None, pool: str) -> list[str]:
    """Refuses while any of its nodes is Ready: pods would go on running there, unknown to the cluster."""
    cluster = LiveCluster(stack, component)
    if pool not in cluster.prior.pool_stacks:
        raise Failure(
            f"the cluster has no pool stack {pool!r}; it has {', '.join(cluster.prior.pool_stacks) or 'none'}"
        )
    with cluster.api() as api:
        if ready := [name for name, it in pool_stacks.seen_pool(api, cluster.name, pool).nodes.items() if it.ready]:
            raise Failure(
                f"{', '.join(ready[:10])}: still Ready; destroy the pool's stack, or end those machines and try again"
                " in a minute"
            )
        return pool_stack.take_out(api, cluster.name, pool)


def to_rotate(host: RemovedHost) -> list[str]:
    """A host whose role the state has lost counts as a controller."""
    if host.controller is not False:
        return OF_A_CONTROLLER
    return ["root_ca", "etcd_ca"] if host.etcd else ["kubernetes_ca"]


def advice(host: RemovedHost) -> Iterator[str]:
    target = host.target
    yield f"{target['name']}: the host {target['host']} is given up, and no run will clean it."
    yield "  Unless its disk is wiped or destroyed:"
    keys = ", ".join(f"`{key}`" for key in to_rotate(host))
    yield f"  - If the cluster lives on, take {keys} under `rotation` through trust, sign and drop."
    if host.controller is not False:
        yield "  - Change what the cluster's Secrets hold, since it has the key that encrypts them."
    elif not host.etcd:
        yield "  - Change what the Secrets of its pods and the registries' logins hold."
    if host.etcd is not False:
        yield "  - Change the key of `backups.s3`, if there is one. It also has a copy of etcd's data."
    yield "  - Change what its pool's secret files hold."
