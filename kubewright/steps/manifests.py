"""kubewright's own objects."""

from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import manifests, nodes
from kubewright.remote.api import path_of
from kubewright.state.records import InCluster, Network
from kubewright.steps.context import Context

EFFECT = "kubewright's own objects, such as cluster DNS, are applied"


class Args(InCluster):
    objects: list[dict[str, Any]]
    network: Network = None


def run(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        rollout = manifests.apply(api, args.name, args.objects)
        try:
            if not nodes.awaits_network(api, args.network):
                rollout.wait(180)
        except Diagnosis as found:
            fix = "fix what its pods say, then run `pulumi up` again"
            raise Diagnosis("coredns", "pod-not-running", found.seen, fix=fix, evidence=found.evidence) from None


def delete(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        for manifest in args.objects:
            api.delete(path_of(manifest))
