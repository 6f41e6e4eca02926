"""The API servers, controller managers and schedulers."""

import pulumi

from kubewright.base import layout
from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.render import metrics
from kubewright.spec import rotation
from kubewright.steps import manifests, reencrypt


class ControlPlane(pulumi.ComponentResource):
    def __init__(self, graph: GraphContext, opts: pulumi.ResourceOptions) -> None:
        spec = graph.ctx.spec
        super().__init__("kubewright:index:ControlPlane", graph.ctx.name("control-plane"), None, opts)
        arguments: dict[str, object] = {
            "version": spec.kubernetes.version,
            "etcd_servers": [
                pulumi.Output.concat(graph.address(node), f":{layout.ETCD_PORT}") for node in spec.etcd_members
            ],
            "api_servers": graph.api_servers,
            "cluster_token": graph.cluster_token,
        }
        for node in spec.controllers:
            graph.activation(node, "control-plane", arguments, self)
        self._graph = graph
        self.register_outputs({})

    def metrics(self, after: pulumi.Resource) -> list[pulumi.Resource]:
        """What Prometheus finds these programs by."""
        graph, spec = self._graph, self._graph.ctx.spec
        if not spec.addons.control_plane_metrics:
            return []
        addresses = pulumi.Output.all(
            **{node.name: graph.address(node) for node in spec.nodes if node.role != "worker"}
        )
        step = local_step(
            graph.ctx.name("metrics"),
            {**graph.cluster, "objects": addresses.apply(lambda known: metrics.objects(spec, known))},
            pulumi.ResourceOptions(parent=self, depends_on=[after], deleted_with=graph.anchor),
            run=manifests.run,
            on_delete=manifests.delete,
        )
        return [step]

    def reencrypt(self, after: pulumi.Resource) -> list[pulumi.Resource]:
        """Once every API server writes with a new key, all Secrets are written again."""
        graph = self._graph
        generation = rotation.signer(graph.ctx.spec.rotation.encryption_key)
        if generation == 1:
            return []
        arguments = {**graph.cluster, "key": f"key{generation}"}
        opts = pulumi.ResourceOptions(parent=self, depends_on=[after])
        return [local_step(graph.ctx.name("reencrypt"), arguments, opts, run=reencrypt.run)]
