"""etcd: founded once, then joined by learners and left one member at a time."""

import pulumi

from kubewright.components.layers import Ground
from kubewright.components.step import local_step
from kubewright.guards import lasting_settings


class Etcd(pulumi.ComponentResource):
    def __init__(self, ground: Ground, opts: pulumi.ResourceOptions) -> None:
        ctx, members = ground.ctx, ground.ctx.spec.etcd_members
        super().__init__("kubewright:index:Etcd", ctx.name("etcd"), None, opts)
        founding = ctx.memory.arguments("founding") or {
            "founders": {node.name: {"address": ground.address(node), "mark": ground.mark(node)} for node in members},
            "token": ctx.cluster_id,
            "settings": lasting_settings(ctx.spec),
        }
        #: Those that may still found: a founder whose machine was replaced joins like anyone else.
        self.founders = set(founding["founders"])
        # Frozen only when every founder is staged: until then, any of them can still be mended or replaced.
        staged = (
            []
            if ctx.memory.outputs("founding")
            else [step for node in members for step in ground.staging.steps[node.name]]
        )
        frozen = local_step(ctx.name("founding"), founding, pulumi.ResourceOptions(parent=self, depends_on=staged))
        membership = {
            "members": {node.name: ground.address(node) for node in members},
            "founders": founding["founders"],
            "token": founding["token"],
        }
        leaves: list[pulumi.Resource] = []
        for node in members:
            # Deletes of unrelated resources run at once, so members that leave together are chained.
            leaves.append(ground.leave(node, self, [frozen, *leaves]))
            ground.activation(node, "etcd", {"etcd": membership}, self, leaves[-1])
        self.register_outputs({})
