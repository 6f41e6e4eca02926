"""Ends an adoption's way back, and removes what is left of kubeadm."""

from concurrent.futures import ThreadPoolExecutor

from kubewright.adoption import objects
from kubewright.base.endpoints import Target
from kubewright.state.records import InCluster
from kubewright.steps.context import Context
from kubewright.steps.stored_cluster import AT_ONCE

EFFECT = "kubeadm's files and objects are deleted, after which the cluster cannot be handed back"


class Args(InCluster):
    hosts: list[Target]


def run(args: Args, context: Context) -> None:
    def end(target: Target) -> None:
        with context.shell(target) as shell:
            shell.connect().agent("end-adoption")

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(end, args.hosts))
    with context.api(args.name) as api:
        objects.delete_kubeadms(api)
