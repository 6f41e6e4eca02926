"""Ends an adoption's way back, and removes what is left of kubeadm."""

from concurrent.futures import ThreadPoolExecutor

from kubewright.adoption import objects
from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Target
from kubewright.remote import nodes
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

    with context.api(args.name) as api:
        labels = {name: node["metadata"].get("labels", {}) for name, node in nodes.listed(api).items()}
        if others := sorted(name for name in labels if layout.POOL_LABEL not in labels[name]):
            raise Diagnosis(
                args.name,
                "adoption-unfinished",
                f"kubewright has not taken over {', '.join(others)}, so kubeadm's files and kube-proxy were kept",
                fix="drain each, stop its kubelet and run `kubectl delete node NAME`; or run `kubewright hand-back`",
            )
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(end, args.hosts))
        objects.delete_kubeadms(api)
