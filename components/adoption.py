"""The steps that only a cluster from kubeadm has. Its nodes' own steps are those of any other."""

from collections.abc import Sequence

import msgspec
import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.render import dns, membership, rbac
from kubewright.state.adoption import END
from kubewright.steps import adoption_end, adoption_objects


def prepare(graph: GraphContext, opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """What kubeadm's API must hold before anything of kubewright's runs."""
    ctx = graph.ctx
    if not ctx.spec.adopt:
        return []
    adopted = [node for node in ctx.spec.nodes if node.name in ctx.decision.adopted]
    arguments = {
        **graph.cluster,
        "controllers": [graph.hosts.nodes[node.name].target for node in adopted if node.role == "control-plane"],
        "nodes": {node.name: [graph.address(node), graph.disk_id(node)] for node in adopted if node.role != "etcd"},
        "objects": ctx.cluster_id.apply(lambda cluster_id: [*rbac.objects(cluster_id), *membership.roles()]),
        "dns": msgspec.to_builtins(dns.objects(ctx.spec)),
    }
    # So every host has passed its checks before the first is changed. A replacement waits for the others' turns.
    staying = (node for node in ctx.spec.nodes if node.name not in ctx.decision.replaced)
    staged = [step for node in staying for step in graph.staging.steps[node.name]]
    after = opts.merge(pulumi.ResourceOptions(depends_on=staged))
    return [local_step(ctx.name("adoption", "objects"), arguments, after, run=adoption_objects.run)]


def end(graph: GraphContext, after: Sequence[pulumi.Resource], opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """It runs once, in the first update without `adopt`, and stays as the record of that."""
    ctx = graph.ctx
    if ctx.spec.adopt or not ctx.decision.imported:
        return []
    arguments = {**graph.cluster, "hosts": [host.target for host in graph.hosts.nodes.values()]}
    once = pulumi.ResourceOptions(depends_on=after, ignore_changes=["*"])
    return [local_step(ctx.name(END), arguments, opts.merge(once), run=adoption_end.run)]
