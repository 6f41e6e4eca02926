"""The cluster's side of the cloud integration: its Secret, and the nodes' initialisation."""

import hashlib
import json

import pulumi

from kubewright.components.layers import Ground
from kubewright.components.step import local_step


class CloudIntegration:
    """Makes nothing unless the back end has files for it."""

    def __init__(
        self, ground: Ground, salt: pulumi.Output[str], after: pulumi.Resource, opts: pulumi.ResourceOptions
    ) -> None:
        self._ground, self._opts = ground, opts
        #: Restarts the pods that read the Secret when that changes.
        self.digest: pulumi.Input[str] = ""
        self.ready: list[pulumi.Resource] = []
        if (files := ground.infrastructure.cloud_files) is None:
            return
        self.digest = pulumi.Output.unsecret(
            pulumi.Output.all(salt, files).apply(lambda both: hashlib.sha256(json.dumps(both).encode()).hexdigest())
        )
        step = local_step(
            ground.ctx.name("cloud-config"),
            {
                **ground.cluster,
                "digest": self.digest,
                "refuse_source_ranges": ground.infrastructure.ignores_source_ranges,
            },
            opts.merge(pulumi.ResourceOptions(depends_on=[after], deleted_with=ground.anchor)),
            run="cloud_config",
            on_delete="cloud_config_delete",
            secrets={"login": ground.logins.lasting, "files": files},
        )
        self.ready.append(step)

    def initialised(self, after: list[pulumi.Resource]) -> list[pulumi.Resource]:
        """`after` holds the joins and the controller's release."""
        ground, spec = self._ground, self._ground.ctx.spec
        if not spec.addons.cloud_controller:
            return after
        marks = {node.name: ground.mark(node) for node in spec.nodes if node.role != "etcd"}
        opts = self._opts.merge(pulumi.ResourceOptions(depends_on=after))
        arguments = {**ground.cluster, "nodes": marks}
        name = ground.ctx.name("cloud-nodes")
        return [local_step(name, arguments, opts, run="cloud_nodes", secrets=ground.logins.lasting)]
