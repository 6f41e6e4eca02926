"""Node bootstrap: containerd, the kubelet, kube-proxy and the pod network."""

from dataclasses import asdict

import pulumi

from kubewright.components.layers import Ground
from kubewright.components.step import local_step
from kubewright.spec.model import Node


class Nodes(pulumi.ComponentResource):
    def __init__(
        self,
        ground: Ground,
        approval: pulumi.Resource,
        network: list[pulumi.Resource],
        issue: pulumi.Output[str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("kubewright:index:Nodes", ground.ctx.name("nodes"), None, opts)
        self._ground, self._approval, self._issue = ground, approval, issue
        self._network = network
        self.joins = {node.name: self._join(node) for node in ground.ctx.spec.nodes if node.role != "etcd"}
        self.register_outputs({})

    def _join(self, node: Node) -> pulumi.Resource:
        ground, ctx = self._ground, self._ground.ctx
        host = ground.hosts.nodes[node.name]
        after = [*ground.staging.steps[node.name], *self._network]
        if not node.runs_etcd:
            after.append(ground.leave(node, self, [self._approval]))
        join = local_step(
            ctx.name(node.name, "join"),
            {
                "owner": ctx.cluster_id,
                "founding": ground.founding,
                # A kubelet could not renew its own certificates while the API's were expired, so it is looked at too.
                "certificates": self._issue,
                "target": host.target,
                "version": ctx.spec.kubernetes.version,
                "digests": ground.staging.digests(node, "node"),
                "mark": ground.mark(node),
                "addresses": [
                    address for address in (host.machine.address, host.machine.public_address) if address is not None
                ],
                **({} if host.machine.provider_id is None else {"provider_id": host.machine.provider_id}),
                **ground.network,
                "labels": node.labels,
                "taints": [asdict(taint) for taint in node.taints],
                "drain_seconds": ctx.spec.pools[node.pool].drain_seconds,
            },
            pulumi.ResourceOptions(parent=self, depends_on=ground.turns.before((node.name, "join"), *after)),
            run="join",
            secrets=ground.logins.lasting,
            triggers=[host.machine.id],
        )
        ground.turns.made((node.name, "join"), join)
        return join
