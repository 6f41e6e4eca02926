"""Records the cluster file in the state, so that a preview can name the setting that changed."""

import pulumi

from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.spec.record import recorded


def record(ctx: Context, opts: pulumi.ResourceOptions, after: list[pulumi.Resource]) -> pulumi.Resource:
    """It runs nothing. It comes `after` all else, so that a failed `up` keeps the old record."""
    return local_step(ctx.name("settings"), recorded(ctx.spec), opts.merge(pulumi.ResourceOptions(depends_on=after)))
