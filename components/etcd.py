"""etcd: bootstrapped once, then joined by learners and left one member at a time."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pulumi

from kubewright.base.snapshot import Order
from kubewright.catalog.versions import VERSIONS
from kubewright.components.gather import gather
from kubewright.components.graph import GraphContext
from kubewright.components.step import local_step
from kubewright.lifecycle.guards import immutable_settings
from kubewright.state.records import EtcdBootstrap
from kubewright.steps import restore, snapshot


class Etcd(pulumi.ComponentResource):
    def __init__(
        self,
        graph: GraphContext,
        order: Order | None,
        prepared: Sequence[pulumi.Resource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        ctx, decision, members = graph.ctx, graph.ctx.decision, graph.ctx.spec.etcd_members
        super().__init__("kubewright:index:Etcd", ctx.name("etcd"), None, opts)
        founders = () if ctx.spec.adopt else members  # An adopted etcd was bootstrapped long ago.
        bootstrap: dict[str, Any] = msgspec.to_builtins(decision.bootstrap) or {
            "cluster_id": ctx.cluster_id,
            "initial_members": {
                it.name: {"address": graph.address(it), "disk_id": graph.disk_id(it)} for it in founders
            },
            "cluster_token": graph.cluster_token,
            "settings": immutable_settings(ctx.spec),
            **({"snapshot": order["sha256"], "revision_bump": order["revision_bump"]} if order else {}),
        }
        # Frozen only when every initial member is staged: until then, any of them can still be fixed or replaced.
        awaited = [] if decision.bootstrap else [*members, *(ctx.spec.controllers if order else ())]
        after = [ctx.first, *prepared, *(step for node in awaited for step in graph.staging.steps[node.name])]
        frozen = local_step(
            ctx.name("etcd-bootstrap"),
            gather(bootstrap, lambda known: msgspec.convert(known, EtcdBootstrap)),
            pulumi.ResourceOptions(parent=self, depends_on=after),
            run=restore.run if "snapshot" in bootstrap else None,
        )
        before_upgrade = local_step(
            ctx.name("upgrade-snapshot"),
            {"cluster_id": ctx.cluster_id, "version": ctx.spec.kubernetes.version, "etcd": VERSIONS["etcd"]},
            pulumi.ResourceOptions(parent=self, depends_on=[frozen]),
            on_update=snapshot.run,
            warns=True,
        )
        membership = {key: value for key, value in bootstrap.items() if key not in ("cluster_id", "settings")}
        membership["members"] = {node.name: graph.address(node) for node in members}
        membership["quota_mib"] = ctx.spec.etcd.quota_mib
        leaves: list[pulumi.Resource] = []
        # A machine that is replaced waits for the members before it, so their leaves must not wait for its own.
        turns = {name: turn for turn, name in enumerate(decision.replaced, 1)}
        for node in sorted(members, key=lambda it: turns.get(it.name, 0)):
            # Deletes of unrelated resources run at once, so members that leave together are chained.
            leaves.append(graph.leave(node, self, frozen, *leaves))
            arguments = {"etcd": {**membership, "leaving": decision.leaving[node.name]}, "version": VERSIONS["etcd"]}
            graph.activation(node, "etcd", arguments, self, leaves[-1], before_upgrade)
        self.register_outputs({})
