"""A cluster's end: when it expires, and what keeps it from coming by accident."""

from collections.abc import Collection, Sequence

import pulumi

from kubewright import guards
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.step import local_step
from kubewright.spec import values
from kubewright.spec.model import Spec


def expiry(name: str, spec: Spec, opts: pulumi.ResourceOptions) -> pulumi.Resource:
    """Also without a `ttl`: a record that is merely dropped would outlive a failed `up`, and `reap` would act on it."""
    seconds = values.seconds(spec.ttl) if spec.ttl else None
    return local_step(name, {"ttl_seconds": seconds}, opts, run="lifetime" if seconds else None)


def protection(ctx: Context, after: Sequence[pulumi.Resource], opts: pulumi.ResourceOptions) -> None:
    """Made last, so that a destroy that skips its preview meets it first. It is always there, to be unprotected."""
    guarded = pulumi.ResourceOptions(depends_on=after, protect=ctx.spec.protect or None)
    local_step(ctx.name("protection"), {"protect": ctx.spec.protect}, opts.merge(guarded))


def refuse_forced_loss(ctx: Context, infrastructure: Infrastructure, members: Collection[str]) -> None:
    """Pulumi's `--replace` bypasses the roll. It shows in a preview as a machine whose id is not known."""
    staying = [name for name in members if name in infrastructure.machines and name not in infrastructure.replaced]

    async def check() -> list[str]:
        forced = [name for name in staying if not await infrastructure.machines[name].id.is_known()]
        for reason in guards.forced_loss(members, forced):
            pulumi.log.error(reason)
        return forced

    if ctx.spec.protect and pulumi.runtime.is_dry_run():
        _: pulumi.Output[list[str]] = pulumi.Output.from_input(check())  # The SDK waits for every output.
