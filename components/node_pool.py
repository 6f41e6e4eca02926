"""One pool of workers in a stack of its own, which joins another stack's cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import msgspec
import pulumi

from kubewright.base.workspace import digest
from kubewright.components import exposed, smoke_test
from kubewright.components.args import ClusterArgs
from kubewright.components.cloud import CloudIntegration
from kubewright.components.component import Component
from kubewright.components.exposed import ClusterMachine
from kubewright.components.graph import GraphContext
from kubewright.components.hosts import Hosts
from kubewright.components.machine import Context
from kubewright.components.nodes import Nodes
from kubewright.components.reboots import reboots
from kubewright.components.staging import Payloads, Staging
from kubewright.components.step import local_step
from kubewright.lifecycle.decision import Observed
from kubewright.remote.direct import Kubeconfig
from kubewright.spec.pool_keys import Node
from kubewright.state.prior import NODE_POOL
from kubewright.steps import node_pool


class NodePool(Component):
    """A pool of workers that joins another stack's cluster. It holds no CA's key, and can change only its own nodes.

    It takes the keys of a pool's file in the same ways as `Cluster` takes those of a cluster file.
    """

    name: str
    """`<cluster>-<pool>`, which starts each node's name."""
    nodes: pulumi.Output[list[dict[str, Any]]]
    """Each node's `name`, `pool`, `role`, `address` and `public_address`."""
    ssh_config: pulumi.Output[str]
    """An OpenSSH configuration with an entry for each node."""
    machines: Mapping[str, ClusterMachine]
    """The machines, by name."""

    _TYPE = NODE_POOL

    def __init__(
        self,
        resource_name: str,
        spec: ClusterArgs | Path | str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[ClusterArgs],
    ) -> None:
        self._build(resource_name, spec, opts, settings)

    def export(self) -> None:
        """Makes `nodes` and `ssh_config` outputs of the stack."""
        self._program.export(self.pulumi_resource_name, self._stack_outputs)

    def _declare(self, ctx: Context, observed: Observed) -> None:
        assert ctx.cluster
        published, config, child = ctx.cluster.published, Kubeconfig.parse(ctx.cluster.kubeconfig), self._child
        joined = local_step(
            ctx.name("cluster"),
            {"cluster_id": ctx.cluster_id, "published": msgspec.to_builtins(published)},
            self._after([ctx.first]),
            run=node_pool.run,
            on_delete=node_pool.delete,
            secrets={"kubeconfig": ctx.cluster.kubeconfig},
        )
        ctx, trust = replace(ctx, first=joined), _PublicTrust(published.certificates)
        infrastructure = self._machines(ctx)
        hosts = Hosts(ctx, infrastructure, joined, child)
        staging = Staging(ctx, hosts, Payloads(ctx, infrastructure, trust, self._variables, foreseen=False), child)
        graph = GraphContext(ctx, infrastructure, hosts, staging, anchor=self._identity)
        # The pool's certificate is renewed with the API's, after which a kubelet may need a new one too.
        issue = digest(config.certificate.encode())[:12]
        joins = Nodes(graph, joined, self._drain(ctx, hosts), issue, child).joins
        last = [*CloudIntegration(graph, joined, child).initialised(joins), *reboots(graph, child)]
        last += staging.steps[hosts.bastion.machine.name] if hosts.bastion else []
        running = smoke_test.digest_of(graph)
        tested = smoke_test.last_step(graph, running, config.server, config.ca, [hosts.claimed, *last], self)
        recorded = local_step(ctx.name("settings"), observed.settings, self._after([tested]))
        checks = hosts.before_destroy(infrastructure.before_destroy([recorded]))
        foreseen = Payloads(ctx, infrastructure, trust, self._variables, foreseen=True)
        self._end(ctx, observed, hosts, foreseen, running, checks)
        self._stack_outputs = outputs = exposed.node_outputs(ctx, infrastructure, hosts)
        self.name, self.nodes, self.ssh_config = ctx.spec.name, outputs["nodes"], outputs["ssh_config"]
        self.machines = exposed.machines(ctx, hosts)
        self.register_outputs({})

    def _drain(self, ctx: Context, hosts: Hosts) -> list[pulumi.Resource]:
        """Returns what the first joins wait for, so that no node takes pods before a destroy would drain it."""
        assert ctx.cluster
        [(name, pool)] = ctx.spec.pools.items()
        # Pulumi deletes the longest chain of dependencies first, so this goes before any machine.
        first = [host.contact for host in hosts.nodes.values()][:1]
        step = local_step(
            ctx.name("drain"),
            {"cluster_id": ctx.cluster_id, "cluster": ctx.spec.cluster_name, "pool": name}
            | {"drain_seconds": pool.drain_seconds},
            self._after([hosts.claimed, *first]),
            on_delete=node_pool.drain,
            secrets={"kubeconfig": ctx.cluster.kubeconfig},
        )
        # Later, the first node's machine may wait for the others' joins.
        return [] if any(node.join for node in ctx.prior.nodes.values()) else [step]


@dataclass(frozen=True)
class _PublicTrust:
    published: Mapping[str, str]
    encryption_keys: Sequence[Sequence[str]] = ()

    def certificates(self, node: Node) -> Mapping[str, str]:
        return self.published

    def keys(self, node: Node) -> Mapping[str, str]:
        return {}
