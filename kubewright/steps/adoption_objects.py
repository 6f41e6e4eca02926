"""Readies kubeadm's API for kubewright's first API server and first kubelet, under which its own go on working."""

from typing import Any

from kubewright.adoption import objects
from kubewright.base.endpoints import Target
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes
from kubewright.state.records import InCluster
from kubewright.steps import inventory
from kubewright.steps.context import Context

EFFECT = "the nodes are entered in the inventory, and kubeadm's kube-proxy is kept off those that are taken over"
RELAY = "adopted-api"


class Args(InCluster):
    controllers: list[Target]
    #: By name: the address and the disk id.
    nodes: dict[str, tuple[str, str]]
    objects: list[dict[str, Any]]
    dns: list[dict[str, Any]]


def run(args: Args, context: Context) -> None:
    with kubernetes.connect(args.controllers, context.login, args.name, relay=RELAY) as api:
        for manifest in args.objects:
            api.apply(manifest)
        entered = inventory.disk_ids(api)
        for name, (address, disk_id) in args.nodes.items():
            if entered.get(name) != disk_id:
                api.apply(nodes.inventory_entry(name, [address], disk_id))
            inventory.grant(api, name)
        objects.prepare(api, args.dns)
