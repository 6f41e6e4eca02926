"""The cluster's keys and CA certificates, which a destroy lets go of only once the machines are gone."""

import pulumi
import pulumi_tls as tls


class Keys:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        #: None of them depends on a machine.
        self.declared: list[pulumi.Resource] = []

    def watch(self, made: pulumi.ResourceTransformationArgs) -> None:
        if "/" in made.name.removeprefix(self._prefix):  # A node's own, which can be made again.
            return
        properties = made.props if isinstance(made.props, dict) else vars(made.props)
        if isinstance(made.resource, tls.PrivateKey) or properties.get("is_ca_certificate"):
            self.declared.append(made.resource)
