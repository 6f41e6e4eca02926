"""Backups that outlive the cluster: the last one before a destroy, and the state beside the snapshots in S3."""

from collections.abc import Sequence

import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.pki import Pki
from kubewright.components.step import local_step
from kubewright.spec import rotation
from kubewright.state.engine import stack_name
from kubewright.steps import last_backup, store_state
from kubewright.steps.last_backup import STEPS


def off_cluster(
    graph: GraphContext, pki: Pki, approval: pulumi.Resource, last: pulumi.Resource, opts: pulumi.ResourceOptions
) -> pulumi.Resource:
    """Returns the step that comes after `last`, and so is deleted before it."""
    ctx, spec = graph.ctx, graph.ctx.spec
    stack = stack_name()

    def on_destroy(step: str, after: pulumi.Input[Sequence[pulumi.Resource]]) -> pulumi.Resource:
        """It is always there and never replaced, so that no `up` deletes it, not even one that sets a `ttl`."""
        return local_step(
            ctx.name(step),
            {"step": step, "cluster_id": ctx.cluster_id, "name": spec.name, "stack": stack},
            opts.merge(pulumi.ResourceOptions(depends_on=after)),
            on_delete=None if spec.ttl else last_backup.run,
            warns=True,
            secrets=ctx.logins.stored,
        )

    if s3 := spec.backups.s3:
        local_step(
            ctx.name("stored-state"),
            {
                **graph.cluster,
                "stack": stack,
                "place": [s3.endpoint, s3.bucket, s3.folder],
                "rotation": rotation.positions(spec),
                "secrets_provider": ctx.decision.secrets_provider,
                "version": spec.kubernetes.version,
            },
            opts.merge(pulumi.ResourceOptions(depends_on=[last])),
            run=store_state.run,
            warns=True,
        )
    # Pulumi deletes the longest chain of dependencies first, and a signed leaf ends a longer one than any CA or key.
    keys = on_destroy(STEPS[0], pki.admin_signed)
    data = on_destroy(STEPS[1], [keys, approval])
    return on_destroy(STEPS[2], [data, last])
