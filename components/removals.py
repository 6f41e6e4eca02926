"""Keeps Pulumi from removing nodes in a run that has not built the others."""

from collections.abc import Sequence

import pulumi
from pulumi_command import local, remote

from kubewright.components.machine import Context


def only_after(ctx: Context, declared: Sequence[pulumi.Resource]) -> None:
    """With `--continue-on-error` or `--target`, Pulumi goes on to its deletes, unless the program itself fails."""
    leaving = sorted(ctx.prior.leaves.keys() - {node.name for node in ctx.spec.nodes})
    if not leaving or pulumi.runtime.is_dry_run():
        return
    steps = [each for each in declared if isinstance(each, local.Command | remote.Command)]

    async def check() -> None:
        if not all([await step.stdout.is_known() for step in steps]):  # A list, so that every step has ended.
            raise pulumi.RunError(
                f"{', '.join(leaving)}: not removed, as a step of this run failed or was skipped; "
                "nodes leave once a plain `pulumi up` has built all the others"
            )

    _: pulumi.Output[None] = pulumi.Output.from_input(check())  # The SDK waits for every output.
