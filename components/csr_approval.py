"""CSR approval: the inventory's home, the approver's rights, and the policy that refuses other nodes."""

import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.step import After, local_step
from kubewright.lifecycle.order import APPROVAL
from kubewright.render import membership, rbac
from kubewright.steps import rbac as step


class CsrApproval(pulumi.ComponentResource):
    """Each join enters its own node in the inventory, so that a new node changes nothing here."""

    def __init__(self, graph: GraphContext, after: After, opts: pulumi.ResourceOptions) -> None:
        ctx = graph.ctx
        super().__init__("kubewright:index:CsrApproval", ctx.name("csr-approval"), None, opts)
        objects = ctx.cluster_id.apply(lambda cluster_id: [*rbac.objects(cluster_id), *membership.roles()])
        self.step = local_step(
            ctx.name("rbac"),
            {**graph.cluster, "objects": objects, "policy": membership.policy()},
            pulumi.ResourceOptions(parent=self, depends_on=ctx.rollout.before(APPROVAL)).merge(
                pulumi.ResourceOptions(depends_on=after)
            ),
            run=step.run,
        )
        ctx.rollout.register(APPROVAL, self.step)
        self.register_outputs({})
