"""Cluster DNS, and the last step, which proves that the cluster works."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import pulumi

from kubewright import rotation
from kubewright.artifacts import catalog
from kubewright.components.layers import Ground
from kubewright.components.step import as_json, local_step
from kubewright.render import dns
from kubewright.render.payloads import groups_of


class Proof(pulumi.ComponentResource):
    def __init__(
        self,
        ground: Ground,
        joins: Mapping[str, pulumi.Resource],
        endpoint: pulumi.Output[str],
        ca: pulumi.Output[str],
        after: Sequence[pulumi.Resource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        ctx, spec = ground.ctx, ground.ctx.spec
        super().__init__("kubewright:index:Proof", ctx.name("proving"), None, opts)
        cluster = {**ground.cluster, **ground.network}
        objects = dns.objects(spec)
        # After the joins: its replicas spread over the nodes that there are, and each node has its image.
        resolver = local_step(
            ctx.name("dns"),
            {**cluster, "objects": objects},
            pulumi.ResourceOptions(parent=self, depends_on=list(joins.values())),
            run="manifests",
            secrets=ground.logins.lasting,
        )
        running = [
            [ground.mark(node), [ground.staging.digests(node, group) for group in groups_of(node)]]
            for node in spec.nodes
        ]
        self.step = local_step(
            ctx.name("proof"),
            {
                **cluster,
                # So that it runs again after any change to what runs.
                "of": as_json([running, objects]).apply(lambda text: hashlib.sha256(text.encode()).hexdigest()),
                # Its record is what lets a rotation take its next step.
                "rotation": rotation.positions(spec),
                "reboots": {name: pool.reboot for name, pool in spec.pools.items() if pool.reboot},
                "etcd": [ground.address(node) for node in spec.etcd_members],
                "nodes": list(joins),
                "controllers": [node.name for node in spec.controllers],
                "image": catalog.image_name(catalog.artifact("probe-image", spec.kubernetes.version)),
                "domain": spec.kubernetes.cluster_domain,
                "endpoint": endpoint,
                "ca": ca,
            },
            pulumi.ResourceOptions(parent=self, depends_on=[resolver, *after, *ground.infrastructure.api_ready]),
            run="proof",
            secrets=ground.logins.lasting,
        )
        self.step.stdout.apply(self._warn)
        self.register_outputs({})

    def _warn(self, said: str) -> None:
        for warning in json.loads(said)["warnings"]:
            pulumi.log.warn(warning, self)
