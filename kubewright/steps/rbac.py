"""Applies kubewright's roles, and holds kubelets to the inventory."""

from typing import Any

from kubewright.base import snapshot
from kubewright.remote import api as kubernetes
from kubewright.remote import inventory, roster
from kubewright.render import rbac

#: In earlier clusters and their snapshots, this gave every kubelet's certificate the rights of kube-proxy.
GROUP_BINDING = f"/apis/{rbac.GROUP}/v1/clusterrolebindings/kubewright:node-proxier"


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        for manifest in arguments["objects"]:
            api.apply(manifest)
        if snapshot.ordered_for(arguments["owner"]):  # It brings back the nodes that were removed after it was taken.
            limits = roster.limits(arguments["owner"])
            for name in inventory.marks(api).keys() - {*limits["listed"], *limits["nodes"]}:
                inventory.remove(api, name)
        for name in inventory.marks(api):  # First, so that no running node is ever without its rights.
            inventory.grant(api, name)
        api.delete(GROUP_BINDING)
        for manifest in arguments["policy"]:
            api.apply(manifest)
