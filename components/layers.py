"""What the layers of a cluster (etcd, control plane, nodes) are all built from."""

from dataclasses import dataclass

import pulumi

from kubewright.base import layout, snapshot
from kubewright.components.hosts import Hosts
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.staging import Staging
from kubewright.components.step import as_json, local_step
from kubewright.components.turns import Turns
from kubewright.lifecycle.order import Step
from kubewright.spec.model import Node


@dataclass(frozen=True)
class Ground:
    ctx: Context
    infrastructure: Infrastructure
    hosts: Hosts
    staging: Staging
    logins: Logins
    turns: Turns
    #: Lives as long as the cluster, and is never replaced.
    anchor: pulumi.Resource

    @property
    def founding(self) -> pulumi.Input[str]:
        """Changes with a restore, after which all that writes to the cluster runs again."""
        known = snapshot.ordered_for(self.ctx.memory.cluster_id) or self.ctx.memory.arguments("founding")
        return known["token"] if known else self.ctx.cluster_id

    @property
    def cluster(self) -> dict[str, pulumi.Input[str]]:
        """The arguments of a step that works on the cluster as a whole."""
        return {"owner": self.ctx.cluster_id, "name": self.ctx.spec.name, "founding": self.founding}

    @property
    def network(self) -> dict[str, str]:
        """The argument of a step that waits for the pod network, unless that is the built-in one."""
        spec = self.ctx.spec
        brought = spec.network.plugin != "none" or any(chart.before_nodes for chart in spec.addons.charts.values())
        return {} if spec.network.plugin == "builtin" else {"network": "chart" if brought else "optional"}

    @property
    def api_servers(self) -> list[pulumi.Output[str]]:
        return [pulumi.Output.concat(self.address(node), f":{layout.API_PORT}") for node in self.ctx.spec.controllers]

    def address(self, node: Node) -> pulumi.Output[str]:
        return self.infrastructure.machines[node.name].address

    def mark(self, node: Node) -> pulumi.Output[str]:
        return self.hosts.nodes[node.name].facts.apply(lambda facts: str(facts["mark"]))

    def activation(
        self, node: Node, group: str, arguments: dict[str, object], parent: pulumi.Resource, *after: pulumi.Resource
    ) -> None:
        step: Step = (node.name, group)
        stdin = as_json({"group": group, "digests": self.staging.digests(node, group), **arguments})
        opts = pulumi.ResourceOptions(
            parent=parent, depends_on=self.turns.before(step, *self.staging.steps[node.name], *after)
        )
        self.turns.made(step, self.hosts.nodes[node.name].step(self.ctx.name(*step), ["activate"], stdin, opts))

    def leave(self, node: Node, parent: pulumi.Resource, after: pulumi.Input[list[pulumi.Resource]]) -> pulumi.Resource:
        """Runs only when it is deleted: before the node's machine goes, and not when the whole cluster does."""
        host = self.hosts.nodes[node.name]
        arguments = {
            "owner": self.ctx.cluster_id,
            "target": host.target,
            "role": node.role,
            "runs_etcd": node.runs_etcd,
            "address": self.address(node),
            "mark": self.mark(node),
            "drain_seconds": self.ctx.spec.pools[node.pool].drain_seconds,
        }
        opts = pulumi.ResourceOptions(
            parent=parent, depends_on=after, delete_before_replace=True, deleted_with=self.anchor
        )
        return local_step(
            self.ctx.name(node.name, "leave"),
            arguments,
            opts,
            on_delete="leave",
            secrets=self.logins.lasting,
            triggers=[host.machine.id],
        )
