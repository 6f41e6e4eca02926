"""Node bootstrap: containerd, the kubelet, kube-proxy and the pod network."""

import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.lifecycle import checkpoints
from kubewright.lifecycle.effects import taints_of
from kubewright.render import runtime_classes
from kubewright.render.pool_stacks import token_group
from kubewright.spec.model import RuntimeClass
from kubewright.spec.pool_keys import Node
from kubewright.steps import join, manifests


class Nodes(pulumi.ComponentResource):
    def __init__(
        self,
        graph: GraphContext,
        approval: pulumi.Resource,
        network: list[pulumi.Resource],
        issue: pulumi.Input[str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("kubewright:index:Nodes", graph.ctx.name("nodes"), None, opts)
        self._graph, self._approval, self._network, self._issue = graph, approval, network, issue
        self.joins = [step for node in graph.ctx.spec.nodes if node.role != "etcd" and (step := self._join(node))]
        # Among the joins, since whatever waits for nodes to run its pods needs their classes too.
        classes = {} if graph.ctx.cluster else graph.ctx.spec.runtime_classes
        self.joins += [self._runtime_class(*each) for each in classes.items()]
        self.register_outputs({})

    def _runtime_class(self, name: str, runtime: RuntimeClass) -> pulumi.Resource:
        graph = self._graph
        return local_step(
            graph.ctx.name("runtime-class", name, "object"),  # With two parts, it could read as a node's step.
            {**graph.cluster, "objects": [runtime_classes.manifest(name, runtime)]},
            pulumi.ResourceOptions(parent=self, depends_on=[self._approval], deleted_with=graph.anchor),
            run=manifests.run,
            on_delete=manifests.delete,
        )

    def _join(self, node: Node) -> pulumi.Resource | None:
        graph, ctx = self._graph, self._graph.ctx
        host = graph.hosts.nodes[node.name]
        machine, after = host.machine, [*graph.staging.steps[node.name], *self._network]
        if not node.runs_etcd:
            after.append(graph.leave(node, self, self._approval))
        if ctx.is_left_out(node.name, "join"):
            return None
        addresses = [address for address in (machine.address, machine.public_address) if address is not None]
        server_id = machine.server_id if ctx.spec.addons.cloud_controller else None
        step = local_step(
            ctx.name(node.name, "join"),
            {
                "cluster_id": ctx.cluster_id,
                "cluster_token": graph.cluster_token,
                "certificates": self._issue,
                "target": host.target,
                "version": ctx.spec.kubernetes.version,
                "digests": graph.staging.digests(node, "node"),
                "pool_files": graph.staging.pool_digests.get(node.pool),
                "disk_id": host.disk_id,
                "addresses": [*addresses, *map(str, ctx.spec.pools[node.pool].extra_addresses.get(node.key, ()))],
                "provider_id": None if server_id is None else pulumi.Output.concat("openstack:///", server_id),
                "network": graph.network,
                "labels": node.labels,
                "taints": taints_of(node),
                "checkpoints": checkpoints.wanted(ctx.spec, node),
                "token_groups": [token_group(ctx.spec.cluster_name, node.pool)] if ctx.cluster else (),
            },
            pulumi.ResourceOptions(parent=self, depends_on=ctx.rollout.before((node.name, "join"), *after)),
            run=join.run,
            lean=True,
            triggers=[machine.id],
        )
        ctx.rollout.register((node.name, "join"), step)
        return step
