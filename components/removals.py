"""What the program does for the nodes that a run removes, which it no longer declares."""

from collections.abc import Iterator, Sequence

import pulumi
from pulumi_command import local, remote

from kubewright.components.machine import Context
from kubewright.remote import roster


def record_limits(ctx: Context, api_serves: local.Command) -> None:
    """Tells the `leave` steps what the cluster file says today. Their own arguments are those of an earlier run."""
    if pulumi.runtime.is_dry_run():
        return
    limits = roster.Limits(
        etcd_members=[node.name for node in ctx.spec.etcd_members],
        nodes=dict(_by_node(ctx)),
        listed=[node.name for node in ctx.spec.nodes],
    )
    ctx.cluster_id.apply(lambda owner: roster.set_limits(owner, limits))
    # For a `destroy --target` after this run, which runs no program to say so.
    pulumi.Output.all(ctx.cluster_id, api_serves.stdout).apply(lambda both: roster.mark_serving(both[0]))


def only_after(ctx: Context, made: Sequence[pulumi.Resource]) -> None:
    """With `--continue-on-error` or `--target`, Pulumi goes on to its deletes, unless the program itself fails."""
    leaving = sorted(ctx.memory.steps("leave").keys() - {node.name for node in ctx.spec.nodes})
    if not leaving or pulumi.runtime.is_dry_run():
        return
    steps = [each for each in made if isinstance(each, local.Command | remote.Command)]

    async def check() -> None:
        if not all([await step.stdout.is_known() for step in steps]):  # A list, so that every step has ended.
            raise pulumi.RunError(
                f"{', '.join(leaving)}: not removed, as a step of this run failed or was skipped; "
                "nodes leave once a plain `pulumi up` has built all the others"
            )

    _: pulumi.Output[None] = pulumi.Output.from_input(check())  # The SDK waits for every output.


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
