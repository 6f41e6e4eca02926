"""The cluster's side of the pools that other stacks run."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pulumi

from kubewright.base.workspace import digest
from kubewright.components.gather import gather
from kubewright.components.graph import GraphContext
from kubewright.components.pki import Pki
from kubewright.components.step import local_step
from kubewright.render import kubeconfig, pool_stacks
from kubewright.spec import rotation
from kubewright.state.pool_stacks import ROTATED, SHARED_ADDRESS, Published
from kubewright.steps import pool_stack


class PoolStacks:
    def __init__(
        self,
        graph: GraphContext,
        pki: Pki,
        endpoint: pulumi.Output[str],
        approval: pulumi.Resource,
        opts: pulumi.ResourceOptions,
    ) -> None:
        """Each is told once every API server has this run's release and CAs, so that no pool gets ahead of them."""
        self._graph, self._pki, self._endpoint, self._opts = graph, pki, endpoint, opts
        self._access = {pool: self._admit(pool, approval) for pool in graph.ctx.spec.pool_stacks}

    def _admit(self, pool: str, approval: pulumi.Resource) -> pulumi.Resource:
        graph, pki, spec, machines = self._graph, self._pki, self._graph.ctx.spec, self._graph.infrastructure
        stack, cloud = spec.pool_stacks[pool], graph.ctx.decision.machines.cloud
        user, pair = pool_stacks.user(pool, stack.generation), pki.pool_stacks[pool]
        shared = {} if machines.shared_address is None else {SHARED_ADDRESS: machines.shared_address}
        servers = (machines.machines[node.name] for node in spec.nodes if node.role != "worker")
        published = {
            **graph.cluster,
            "pool": pool,
            "addresses": [*map(str, stack.addresses or [cloud.site.cidr if cloud else spec.network.nodes])],
            "api_servers": {**{node.name: graph.address(node) for node in spec.controllers}, **shared},
            "certificates": pki.of_workers,
            "rotation": {key: at for key, at in rotation.positions(spec).items() if key in ROTATED},
            "images": pool_stacks.shared_images(spec),
        }
        protected = [*machines.api_addresses, *spec.api.extra_sans, *(each.address for each in servers)]

        def arguments(known: list[Any]) -> pool_stack.Args:
            settings = pool_stacks.settings(spec, pool, known[1])
            whole, addresses = msgspec.convert({**known[0], "settings": settings}, Published), sorted(set(known[2]))
            args = pool_stack.Args(whole.cluster_id, whole, user, addresses)
            return msgspec.structs.replace(args, rights=digest(msgspec.json.encode([args.objects, args.policy])))

        parts = [self._endpoint, pki.server_trust, pair.certificate, pair.key]
        return local_step(
            graph.ctx.name("pool-stack", pool, "access"),
            gather([published, {**machines.ids, **machines.security_groups}, protected], arguments),
            self._opts.merge(pulumi.ResourceOptions(depends_on=[approval], deleted_with=graph.anchor)),
            run=pool_stack.run,
            on_delete=pool_stack.delete,
            secrets={"files": {"kubeconfig": gather(parts, lambda known: kubeconfig.inline(spec.name, user, *known))}},
        )

    def have_images(self, after: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
        """For DNS and the add-ons to wait for."""
        ctx = self._graph.ctx
        arguments = {"cluster_id": ctx.cluster_id, "name": ctx.spec.name, "images": pool_stacks.shared_images(ctx.spec)}
        return [
            local_step(
                ctx.name("pool-stack", pool, "images"),
                {**arguments, "pool": pool},
                self._opts.merge(pulumi.ResourceOptions(depends_on=[access, *after])),
                run=pool_stack.await_images,
            )
            for pool, access in self._access.items()
        ]
