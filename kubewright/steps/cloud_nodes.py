"""Sees that the cloud controller has initialised every node."""

from kubewright.remote import cloud_taint
from kubewright.state.records import InCluster
from kubewright.steps.context import Context


class Args(InCluster):
    #: Disk ids, by node.
    nodes: dict[str, str]


def run(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        cloud_taint.initialise(api, args.nodes, cloud_taint.SECONDS + len(args.nodes))
