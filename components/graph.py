"""What the layers of a cluster (etcd, control plane, nodes) are all built from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from kubewright.base import layout
from kubewright.components.gather import detached
from kubewright.components.hosts import Hosts
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.staging import Staging
from kubewright.components.step import as_json, local_step
from kubewright.spec.pool_keys import Node
from kubewright.state.records import Activation, Network
from kubewright.steps import leave


@dataclass(frozen=True)
class GraphContext:
    ctx: Context
    infrastructure: Infrastructure
    hosts: Hosts
    staging: Staging
    #: Lives as long as the cluster, and is never replaced.
    anchor: pulumi.Resource

    @property
    def cluster_token(self) -> pulumi.Input[str]:
        """Changes with a restore, after which all that writes to the cluster runs again."""
        return self.ctx.decision.cluster_token or self.ctx.cluster_id

    @property
    def cluster(self) -> dict[str, pulumi.Input[str]]:
        """The arguments of a step that works on the cluster as a whole."""
        return {"cluster_id": self.ctx.cluster_id, "name": self.ctx.spec.name, "cluster_token": self.cluster_token}

    @property
    def network(self) -> Network:
        spec = self.ctx.spec
        brought = spec.network.plugin != "none" or any(chart.before_nodes for chart in spec.addons.charts.values())
        return None if spec.network.plugin == "builtin" else "chart" if brought else "optional"

    @property
    def api_servers(self) -> list[pulumi.Output[str]]:
        return [pulumi.Output.concat(self.address(node), f":{layout.API_PORT}") for node in self.ctx.spec.controllers]

    def reachable(self, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if node.name not in self.ctx.decision.unreachable]

    def address(self, node: Node) -> pulumi.Input[str]:
        return self.infrastructure.machines[node.name].address

    def disk_id(self, node: Node) -> pulumi.Output[str]:
        return self.hosts.nodes[node.name].disk_id

    def activation(
        self, node: Node, group: str, arguments: dict[str, Any], parent: pulumi.Resource, *after: pulumi.Resource
    ) -> None:
        step, rollout = (node.name, group), self.ctx.rollout
        # The steps that staged its files depend on all that this comes from.
        stdin = detached(
            as_json({"group": group, "digests": self.staging.digests(node, group), **arguments}, Activation)
        )
        opts = pulumi.ResourceOptions(
            parent=parent, depends_on=rollout.before(step, *self.staging.steps[node.name], *after)
        )
        rollout.register(
            step, self.hosts.nodes[node.name].step(self.ctx.name(*step), [layout.ACTIVATE[group]], stdin, opts)
        )

    def leave(self, node: Node, parent: pulumi.Resource, *after: pulumi.Resource) -> pulumi.Resource:
        """Runs only when it is deleted: before the node's machine goes, and not when the whole cluster does."""
        host = self.hosts.nodes[node.name]
        arguments = {
            "cluster_id": self.ctx.cluster_id,
            "target": host.target,
            "role": node.role,
            "runs_etcd": node.runs_etcd,
            "address": self.address(node),
            "disk_id": host.disk_id,
            "drain_seconds": self.ctx.spec.pools[node.pool].drain_seconds,
        }
        opts = pulumi.ResourceOptions(
            parent=parent, depends_on=[host.contact, *after], delete_before_replace=True, deleted_with=self.anchor
        )
        name = self.ctx.name(node.name, "leave")
        return local_step(name, arguments, opts, on_delete=leave.run, lean=True, triggers=[host.machine.id])
