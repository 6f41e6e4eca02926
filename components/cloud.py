"""The cluster's side of the cloud integration: its Secret, and the nodes' initialisation."""

import hashlib
import json

import pulumi

from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.lifecycle.openstack.plan import service_provider
from kubewright.steps import cloud_config, cloud_nodes


class CloudIntegration:
    """Makes nothing unless the back end has files for it."""

    def __init__(self, graph: GraphContext, after: pulumi.Resource, opts: pulumi.ResourceOptions) -> None:
        self._graph, self._opts = graph, opts
        #: Restarts the pods that read the Secret when that changes.
        self.digest: pulumi.Input[str] = ""
        self.ready: list[pulumi.Resource] = []
        if (files := graph.infrastructure.cloud_files) is None:
            return
        self.digest = pulumi.Output.unsecret(
            pulumi.Output.all(graph.ctx.secret, files).apply(
                lambda both: hashlib.sha256(json.dumps(both).encode()).hexdigest()
            )
        )
        plan = graph.ctx.decision.machines.cloud
        step = local_step(
            graph.ctx.name("cloud-config"),
            {
                **graph.cluster,
                "digest": self.digest,
                # Its load balancers admit everyone, whatever a Service's source ranges say.
                "refuse_source_ranges": plan is not None and service_provider(graph.ctx.spec, plan.access) == "ovn",
            },
            opts.merge(pulumi.ResourceOptions(depends_on=[after], deleted_with=graph.anchor)),
            run=cloud_config.run,
            on_delete=cloud_config.delete,
            secrets={"files": files},
        )
        self.ready.append(step)

    def initialised(self, after: list[pulumi.Resource]) -> list[pulumi.Resource]:
        """`after` holds the joins and the controller's release."""
        graph, spec = self._graph, self._graph.ctx.spec
        if not spec.addons.cloud_controller:
            return after
        disk_ids = {node.name: graph.disk_id(node) for node in graph.reachable(spec.nodes) if node.role != "etcd"}
        opts = self._opts.merge(pulumi.ResourceOptions(depends_on=after))
        arguments = {**graph.cluster, "nodes": disk_ids}
        name = graph.ctx.name("cloud-nodes")
        return [local_step(name, arguments, opts, run=cloud_nodes.run, lean=True)]
