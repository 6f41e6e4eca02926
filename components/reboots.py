"""Ordered reboots: drained, and in turn."""

import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.steps import reboot


def reboots(graph: GraphContext, opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    ctx, spec = graph.ctx, graph.ctx.spec
    steps: list[pulumi.Resource] = []
    for node in spec.nodes:
        pool, host = spec.pools[node.pool], graph.hosts.nodes[node.name]
        if not pool.reboot or ctx.is_left_out(node.name, "reboot"):
            continue
        arguments = {
            "cluster_id": ctx.cluster_id,
            "target": host.target,
            "order": pool.reboot,
            "version": None if node.role == "etcd" else spec.kubernetes.version,
            "api_servers": graph.api_servers if node.role == "control-plane" else [],
        }
        turn = pulumi.ResourceOptions(depends_on=ctx.rollout.before((node.name, "reboot")))
        name = ctx.name(node.name, "reboot")
        steps.append(local_step(name, arguments, opts.merge(turn), run=reboot.run))
        ctx.rollout.register((node.name, "reboot"), steps[-1])
    return steps
