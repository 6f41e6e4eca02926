"""The API servers, controller managers and schedulers."""

import pulumi

from kubewright import layout
from kubewright.components.layers import Ground


class ControlPlane(pulumi.ComponentResource):
    def __init__(self, ground: Ground, opts: pulumi.ResourceOptions) -> None:
        spec = ground.ctx.spec
        super().__init__("kubewright:index:ControlPlane", ground.ctx.name("control-plane"), None, opts)
        arguments: dict[str, object] = {
            "version": spec.kubernetes.version,
            "etcd_servers": [
                pulumi.Output.concat(ground.address(node), f":{layout.ETCD_PORT}") for node in spec.etcd_members
            ],
            "api_servers": [
                pulumi.Output.concat(ground.address(node), f":{layout.API_PORT}") for node in spec.controllers
            ],
        }
        for node in spec.controllers:
            ground.activation(node, "control-plane", arguments, self)
        self.register_outputs({})
