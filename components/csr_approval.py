"""CSR approval: the inventory's home, the approver's rights, and the policy that refuses other nodes."""

import pulumi

from kubewright.base.snapshot import owner_mark
from kubewright.components.layers import Ground
from kubewright.components.step import local_step
from kubewright.lifecycle.order import APPROVAL
from kubewright.render import membership, rbac


class CsrApproval(pulumi.ComponentResource):
    """Each join enters its own node in the inventory, so that a new node changes nothing here."""

    def __init__(self, ground: Ground, opts: pulumi.ResourceOptions) -> None:
        ctx = ground.ctx
        super().__init__("kubewright:index:CsrApproval", ctx.name("csr-approval"), None, opts)
        objects = ctx.cluster_id.apply(lambda owner: [*rbac.objects(owner_mark(owner)), *membership.roles()])
        self.step = local_step(
            ctx.name("rbac"),
            {**ground.cluster, "objects": objects, "policy": membership.policy()},
            pulumi.ResourceOptions(parent=self, depends_on=ground.turns.before(APPROVAL)),
            run="rbac",
            secrets=ground.logins.lasting,
        )
        ground.turns.made(APPROVAL, self.step)
        self.register_outputs({})
