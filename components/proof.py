"""Cluster DNS, and the last step, which proves that the cluster works."""

import hashlib
import json
from collections.abc import Sequence

import pulumi

from kubewright.catalog import versions
from kubewright.components.layers import Ground
from kubewright.components.step import as_json, local_step
from kubewright.render import dns
from kubewright.render.payloads import groups_of
from kubewright.spec import rotation


class Proof(pulumi.ComponentResource):
    def __init__(self, ground: Ground, joined: Sequence[pulumi.Resource], opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:Proof", ground.ctx.name("proving"), None, opts)
        self._ground, self._objects = ground, dns.objects(ground.ctx.spec)
        # After the joins: its replicas spread over the nodes that there are, and each node has its image.
        self._resolver = local_step(
            ground.ctx.name("dns"),
            {**ground.cluster, **ground.network, "objects": self._objects},
            pulumi.ResourceOptions(parent=self, depends_on=joined),
            run="manifests",
            secrets=ground.logins.lasting,
        )

    def prove(
        self, endpoint: pulumi.Output[str], ca: pulumi.Output[str], after: Sequence[pulumi.Resource]
    ) -> pulumi.Resource:
        ground, ctx, spec = self._ground, self._ground.ctx, self._ground.ctx.spec
        own_network = spec.network.plugin == "none"
        running = [
            [ground.mark(node), [ground.staging.digests(node, group) for group in groups_of(node)]]
            for node in spec.nodes
        ]
        step = local_step(
            ctx.name("proof"),
            {
                **ground.cluster,
                **ground.network,
                # So that it runs again after any change to what runs.
                "of": as_json([running, self._objects]).apply(lambda text: hashlib.sha256(text.encode()).hexdigest()),
                # Its record is what lets a rotation take its next step.
                "rotation": rotation.positions(spec),
                "reboots": {name: pool.reboot for name, pool in spec.pools.items() if pool.reboot},
                "etcd": [ground.address(node) for node in spec.etcd_members],
                "nodes": [node.name for node in spec.nodes if node.role != "etcd"],
                "controllers": [node.name for node in spec.controllers],
                "image": versions.image_name(versions.artifact("probe-image", spec.kubernetes.version)),
                "domain": spec.kubernetes.cluster_domain,
                "policy": "probed" if own_network else "required",
                # One of them may be what enforces policies.
                **({"charts": sorted(spec.addons.charts)} if own_network else {}),
                "endpoint": endpoint,
                "ca": ca,
            },
            pulumi.ResourceOptions(parent=self, depends_on=[self._resolver, *after, *ground.infrastructure.api_ready]),
            run="proof",
            secrets=ground.logins.lasting,
        )
        step.stdout.apply(self._warn)
        self.register_outputs({})
        return step

    def _warn(self, said: str) -> None:
        for warning in json.loads(said)["warnings"]:
            pulumi.log.warn(warning, self)
