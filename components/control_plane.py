"""The API servers, controller managers and schedulers."""

import pulumi

from kubewright.base import layout
from kubewright.components.layers import Ground
from kubewright.components.step import local_step
from kubewright.render import metrics
from kubewright.spec import rotation


class ControlPlane(pulumi.ComponentResource):
    def __init__(self, ground: Ground, opts: pulumi.ResourceOptions) -> None:
        spec = ground.ctx.spec
        super().__init__("kubewright:index:ControlPlane", ground.ctx.name("control-plane"), None, opts)
        arguments: dict[str, object] = {
            "version": spec.kubernetes.version,
            "etcd_servers": [
                pulumi.Output.concat(ground.address(node), f":{layout.ETCD_PORT}") for node in spec.etcd_members
            ],
            "api_servers": ground.api_servers,
            "founding": ground.founding,
        }
        for node in spec.controllers:
            ground.activation(node, "control-plane", arguments, self)
        self._ground = ground
        self.register_outputs({})

    def metrics(self, after: pulumi.Resource) -> list[pulumi.Resource]:
        """What Prometheus finds these programs by."""
        ground, spec = self._ground, self._ground.ctx.spec
        if not spec.addons.control_plane_metrics:
            return []
        addresses = pulumi.Output.all(
            **{node.name: ground.address(node) for node in spec.nodes if node.role != "worker"}
        )
        step = local_step(
            ground.ctx.name("metrics"),
            {**ground.cluster, "objects": addresses.apply(lambda known: metrics.objects(spec, known))},
            pulumi.ResourceOptions(parent=self, depends_on=[after], deleted_with=ground.anchor),
            run="manifests",
            on_delete="manifests_delete",
            secrets=ground.logins.lasting,
        )
        return [step]

    def reencrypt(self, after: pulumi.Resource) -> list[pulumi.Resource]:
        """Once every API server writes with a new key, all Secrets are written again."""
        ground = self._ground
        generation = rotation.signer(ground.ctx.spec.rotation.encryption_key)
        if generation == 1:
            return []
        arguments = {**ground.cluster, "key": f"key{generation}"}
        opts = pulumi.ResourceOptions(parent=self, depends_on=[after])
        return [
            local_step(ground.ctx.name("reencrypt"), arguments, opts, run="reencrypt", secrets=ground.logins.lasting)
        ]
