"""Removes what the operator's machine kept of a cluster that is destroyed."""

from kubewright.remote import login
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context


def delete(args: OfCluster, context: Context) -> None:
    login.forget(args.cluster_id)
    context.workspace.remove()
