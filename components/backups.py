"""Backups that outlive the cluster: the last one before a destroy, and the state beside the snapshots in S3."""

import contextlib
import json
from collections.abc import Sequence

import pulumi

from kubewright.base.errors import Failure
from kubewright.components.layers import Ground
from kubewright.components.pki import Pki
from kubewright.components.step import local_step
from kubewright.live.last_backup import STEPS
from kubewright.live.saved_state import State
from kubewright.spec import rotation
from kubewright.state.memory import Memory


def off_cluster(
    ground: Ground, pki: Pki, approval: pulumi.Resource, last: pulumi.Resource, opts: pulumi.ResourceOptions
) -> pulumi.Resource:
    """Returns the step that comes after `last`, and so is deleted before it."""
    ctx, spec = ground.ctx, ground.ctx.spec
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"

    def on_destroy(step: str, after: pulumi.Input[Sequence[pulumi.Resource]]) -> pulumi.Resource:
        """It is always there and never replaced, so that no `up` deletes it, not even one that sets a `ttl`."""
        return local_step(
            ctx.name(step),
            {"step": step, "owner": ctx.cluster_id, "name": spec.name, "stack": stack},
            opts.merge(pulumi.ResourceOptions(depends_on=after)),
            on_delete=None if spec.ttl else "last_backup",
            warns=True,
            secrets=ground.logins.lasting,
        )

    if s3 := spec.backups.s3:
        local_step(
            ctx.name("stored-state"),
            {
                **ground.cluster,
                "stack": stack,
                # So that it runs again when the bucket, a key or the passphrase changes.
                "place": [s3.endpoint, s3.bucket, s3.folder],
                "rotation": rotation.positions(spec),
                "secrets_provider": _secrets_provider(ctx.memory, stack),
            },
            opts.merge(pulumi.ResourceOptions(depends_on=[last])),
            run="store_state",
            warns=True,
            secrets=ground.logins.lasting,
        )
    # Pulumi deletes the longest chain of dependencies first, and a signed leaf ends a longer one than any CA or key.
    signed: pulumi.Input[set[pulumi.Resource]] = pki.admin.certificate.resources()
    keys = on_destroy(STEPS[0], pulumi.Output.from_input(signed).apply(list))
    data = on_destroy(STEPS[1], [keys, approval])
    return on_destroy(STEPS[2], [data, last])


def _secrets_provider(memory: Memory, stack: str) -> str:
    """What the step had before, unless it stored the keys under another. A new stack has none to read yet."""
    outputs, before = memory.outputs("stored-state"), memory.arguments("stored-state")
    if not outputs or not before or not (stored := json.loads(outputs["stdout"]).get("secrets_provider")):
        return ""
    with contextlib.suppress(Failure):
        if (today := State.of_stack(stack).secrets_provider) != stored:
            return today
    return str(before["secrets_provider"])
