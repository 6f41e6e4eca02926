"""Takes a snapshot before an upgrade changes anything."""

from kubewright.base import snapshot
from kubewright.base.files import notice
from kubewright.remote import snapshots
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context

EFFECT = "etcd is saved to a snapshot first"


class Args(OfCluster):
    version: str
    etcd: str


def run(args: Args, context: Context) -> dict[str, str | None] | None:
    if snapshot.ordered_for(args.cluster_id):
        return None
    member, file, warnings = snapshots.order(context.etcd_members, context.login, "upgrade")
    for warning in warnings:
        notice(warning)
    return {"node": member["name"], "file": file}
