"""Takes a snapshot before an upgrade changes anything."""

from kubewright.base import snapshot
from kubewright.remote import etcd
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context

EFFECT = "etcd is saved to a snapshot first"


class Args(OfCluster):
    version: str
    etcd: str


def run(args: Args, context: Context) -> dict[str, str] | None:
    if snapshot.ordered_for(args.cluster_id):
        return None
    member, file = etcd.agent(context.etcd_members, context.login, "backup", "upgrade")
    return {"node": member["name"], "file": file}
