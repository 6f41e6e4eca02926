"""Applies kubewright's roles, and holds kubelets to the inventory."""

from typing import Any

from kubewright.base import snapshot
from kubewright.remote import manifests
from kubewright.remote.api import Api, until
from kubewright.state import migrations
from kubewright.state.records import InCluster
from kubewright.steps import inventory, pool_stack
from kubewright.steps.context import API_SERVED, Context

EFFECT = "kubewright's own roles are applied"


class Args(InCluster):
    objects: list[dict[str, Any]]
    policy: list[dict[str, Any]]


def run(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        manifests.apply(api, args.name, args.objects)
        if snapshot.ordered_for(args.cluster_id):  # It brings back the nodes that were removed after it was taken.
            known = {*context.instructions.nodes, *context.instructions.removals}
            for name in inventory.disk_ids(api).keys() - known:
                if not name.startswith(context.instructions.pool_stacks):
                    inventory.remove(api, name)
            pool_stack.withdraw_all_but(api, args.name, context.instructions.pool_stacks)
        for name in inventory.disk_ids(api):  # First, so that no running node is ever without its rights.
            inventory.grant(api, name)
        api.delete(migrations.GROUP_BINDING)
        for manifest in args.policy:
            api.apply(manifest)
        if context.instructions.adopted:
            _await_signer(api)
    context.workspace.write(API_SERVED, b"")


def _await_signer(api: Api) -> None:
    """The lease of kubeadm's last controller manager must run out first, and a drained node would wait that long."""
    lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
    before = api.get(lease)["spec"]
    until(2 * before["leaseDurationSeconds"], lambda: api.get(lease)["spec"] != before)
