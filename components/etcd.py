"""etcd: founded once, then joined by learners and left one member at a time."""

import json
from collections.abc import Collection
from typing import Any

import pulumi

from kubewright.base import snapshot
from kubewright.catalog import versions
from kubewright.components.layers import Ground
from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.lifecycle.guards import lasting_settings
from kubewright.state.memory import Memory


class Etcd(pulumi.ComponentResource):
    def __init__(self, ground: Ground, replaced: Collection[str], opts: pulumi.ResourceOptions) -> None:
        ctx, members = ground.ctx, ground.ctx.spec.etcd_members
        super().__init__("kubewright:index:Etcd", ctx.name("etcd"), None, opts)
        order = snapshot.ordered_for(ctx.memory.cluster_id)
        recorded = None if order else ctx.memory.arguments("founding")
        founding: dict[str, Any] = recorded or {
            "founders": {node.name: {"address": ground.address(node), "mark": ground.mark(node)} for node in members},
            "token": ground.founding,
            "owner": ctx.cluster_id,
            "settings": lasting_settings(ctx.spec),
            **({"snapshot": order["sha256"], "revision_bump": order["revision_bump"]} if order else {}),
        }
        #: Those that may still found: a founder whose machine was replaced joins like anyone else.
        self.founders = {
            name
            for name, founder in founding["founders"].items()
            if not recorded or founder["mark"] == _mark(ctx.memory, name)
        }
        # Frozen only when every founder is staged: until then, any of them can still be fixed or replaced.
        awaited = [] if recorded else [*members, *(ctx.spec.controllers if order else ())]
        restored = "snapshot" in founding
        frozen = local_step(
            ctx.name("founding"),
            founding,
            pulumi.ResourceOptions(
                parent=self, depends_on=[step for node in awaited for step in ground.staging.steps[node.name]]
            ),
            run="restore" if restored else None,
            secrets=ground.logins.lasting if restored else None,
        )
        before_upgrade = local_step(
            ctx.name("upgrade-snapshot"),
            {"owner": ctx.cluster_id, "version": ctx.spec.kubernetes.version, "etcd": versions.VERSIONS["etcd"]},
            pulumi.ResourceOptions(parent=self, depends_on=[frozen]),
            on_update="snapshot",
            secrets=ground.logins.lasting,
        )
        membership = {key: value for key, value in founding.items() if key not in ("owner", "settings")}
        membership["members"] = {node.name: ground.address(node) for node in members}
        leaves: list[pulumi.Resource] = []
        # A machine that is replaced waits for the members that stay, so their leaves must not wait for its own.
        for node in sorted(members, key=lambda member: member.name in replaced):
            # Deletes of unrelated resources run at once, so members that leave together are chained.
            leaves.append(ground.leave(node, self, [frozen, *leaves]))
            own = {**membership, "leaving": _leaving(ctx, node.name, node.name in replaced)}
            arguments: dict[str, object] = {"etcd": own, "version": versions.VERSIONS["etcd"]}
            ground.activation(node, "etcd", arguments, self, leaves[-1], before_upgrade)
        self.register_outputs({})


def _leaving(ctx: Context, member: str, replaced: bool) -> list[str]:
    """The addresses of the members that the user took out of the file as this one joins. Kept, so no step reruns."""
    if not replaced and (recorded := ctx.memory.arguments(f"{member}/etcd")):
        return list(recorded["etcd"].get("leaving", ()))
    wanted = {node.name for node in ctx.spec.nodes}
    leaves = ctx.memory.steps("leave").items()
    return sorted(leave["address"] for node, leave in leaves if leave["runs_etcd"] and node not in wanted)


def _mark(memory: Memory, node: str) -> str | None:
    contact = memory.outputs(f"{node}/contact")
    return json.loads(contact["stdout"])["mark"] if contact else None
