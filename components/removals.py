"""Tells the `leave` steps what the cluster file says today. Their own arguments are those of an earlier run."""

from collections.abc import Iterator

import pulumi

from kubewright.components.machine import Context
from kubewright.remote import roster


def record_limits(ctx: Context, api_serves: pulumi.Resource) -> None:
    if pulumi.runtime.is_dry_run():
        return
    limits = roster.Limits(etcd_members=[node.name for node in ctx.spec.etcd_members], nodes=dict(_by_node(ctx)))
    ctx.cluster_id.apply(lambda owner: roster.set_limits(owner, limits))
    # For a `destroy --target` after this run, which runs no program to say so.
    pulumi.Output.all(ctx.cluster_id, api_serves.urn).apply(lambda both: roster.mark_serving(both[0]))


def _by_node(ctx: Context) -> Iterator[tuple[str, roster.NodeLimits]]:
    spec, today = ctx.spec, {node.name: node.pool for node in ctx.spec.nodes}
    earlier = (ctx.memory.arguments("settings") or {}).get("pools", {})
    for node, leave in ctx.memory.steps("leave").items():
        fitting = [pool for pool in (*spec.pools, *earlier) if node.startswith(f"{spec.name}-{pool}-")]
        name = today.get(node) or max(fitting, key=len, default="")
        pool = spec.pools.get(name)
        at_once = pool.max_unavailable if pool else earlier.get(name, {}).get("max_unavailable", 1)
        seconds = pool.drain_seconds if pool else leave["drain_seconds"]
        yield node, roster.NodeLimits(pool=name, max_unavailable=at_once, drain_seconds=seconds)
