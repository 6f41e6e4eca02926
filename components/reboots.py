"""Ordered reboots: drained, and in turn."""

import pulumi

from kubewright.components.layers import Ground
from kubewright.components.step import local_step


def reboots(ground: Ground, opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    ctx, spec = ground.ctx, ground.ctx.spec
    made: list[pulumi.Resource] = []
    for node in spec.nodes:
        pool, host = spec.pools[node.pool], ground.hosts.nodes[node.name]
        if not pool.reboot:
            continue
        arguments = {
            "owner": ctx.cluster_id,
            "target": host.target,
            "order": pool.reboot,
            # A machine that came after the order has nothing to reboot for.
            "at_first_contact": host.facts.apply(lambda facts: facts["reboot"]),
            "version": None if node.role == "etcd" else spec.kubernetes.version,
            "api_servers": ground.api_servers if node.role == "control-plane" else [],
            "drain_seconds": pool.drain_seconds,
        }
        turn = pulumi.ResourceOptions(depends_on=ground.turns.before((node.name, "reboot")))
        name = ctx.name(node.name, "reboot")
        made.append(local_step(name, arguments, opts.merge(turn), run="reboot", secrets=ground.logins.lasting))
        ground.turns.made((node.name, "reboot"), made[-1])
    return made
