"""Deletes what a killed run left outside the state and no node ever used: after every guard, and shown by `plan`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from kubewright.components.machine import Context
from kubewright.components.step import local_step


def delete(
    ctx: Context, step: str, place: Mapping[str, Any], listed: Mapping[str, str], parent: pulumi.Resource
) -> pulumi.Output[Sequence[pulumi.Resource]]:
    """Returns what all else waits for. `listed` describes each leftover, by its id."""
    # Pulumi makes what was declared before a refusal, unless it waits for this.
    guarded: pulumi.Output[Sequence[pulumi.Resource]] = pulumi.Output.from_input(ctx.turn("leftovers"))
    arguments = ctx.memory.arguments("leftovers")  # Kept, so that the run after a deletion changes nothing.
    if listed:  # All of it plain, so that a preview has the list whatever else it does not know.
        things = [{"id": key, "what": what} for key, what in listed.items()]
        arguments = {**place, "owner": ctx.memory.cluster_id, "delete": things}
    if arguments is None:
        return guarded
    opts = pulumi.ResourceOptions(parent=parent, depends_on=guarded)
    made = local_step(ctx.name("leftovers"), arguments, opts, run=step, warns=True)
    return guarded.apply(lambda _: [made])
