"""Refuses to take away a node that has joined, when the state is from before it did and has no `leave` for it."""

import json
from collections.abc import Collection

import pulumi

from kubewright.base.diagnosis import Diagnosis, all_of
from kubewright.components.machine import Context
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, inventory


def refuse_unrecorded_members(ctx: Context, replaced: Collection[str]) -> None:
    """Only the cluster can tell such a node from one that a failed run left unfinished, so a preview does not ask."""
    memory, leaves = ctx.memory, ctx.memory.steps("leave")
    machines = {name.rpartition("/")[0] for name in memory.resources if name.endswith(("/machine", "/server"))}
    staying = {node.name for node in ctx.spec.nodes} - set(replaced)
    going = machines - staying - leaves.keys() - {bastion_name(ctx.spec)}
    members = {node: leave["target"] for node, leave in leaves.items() if leave["runs_etcd"]}
    if not going or not members or memory.outputs("rbac") is None or pulumi.runtime.is_dry_run():
        return
    login = json.loads(memory.resources[f"{next(iter(members))}/leave"]["outputs"]["stdin"])
    controllers = [leave["target"] for leave in leaves.values() if leave["role"] == "control-plane"]
    with kubernetes.connect(controllers, login, ctx.spec.name) as api:
        joined = inventory.marks(api).keys() | etcd.voters(list(members.values()), login)
    if unrecorded := sorted(going & joined):
        raise all_of([_refusal(node) for node in unrecorded])


def _refusal(node: str) -> Diagnosis:
    return Diagnosis(
        node,
        "state-outdated",
        "it joined the cluster after this state was written, so nothing was changed",
        fix="bring back the stack's newest state with `pulumi stack import`; if that is lost, "
        "run `pulumi up` with the node in the cluster file as it was, and remove or replace it afterwards",
    )
