"""Gives back the space that etcd's databases no longer use, and brings a full etcd back."""

from collections.abc import Callable
from typing import Any

from kubewright.base import layout
from kubewright.remote import etcd
from kubewright.steps.stored_cluster import StoredCluster

CONFIG_MAPS = f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps"
API_SECONDS = 60


def defrag(cluster: StoredCluster, say: Callable[[str], None]) -> dict[str, Any]:
    members = {target["name"]: target for target in cluster.etcd_members}
    asked, before = etcd.agent(cluster.etcd_members, cluster.login, "etcd-space")
    serving = {name: seen for name, seen in before["members"].items() if name in members}
    sizes = []
    # The leader last, so that the lead moves only once.
    for name in sorted(serving, key=lambda each: (serving[each]["leader"], each)):
        say(f"Defragmenting {name}...")
        with cluster.connected(name) as shell:
            after = shell.agent("etcd-defrag")
        seen = serving[name]
        sizes.append(
            {"name": name, "bytes_before": seen["bytes"], "bytes_after": after, "quota_bytes": seen["quota_bytes"]}
        )
    with cluster.connected(asked["name"]) as shell:
        shell.agent("etcd-disarm")
    with cluster.api(cluster.name, patience=API_SECONDS) as api:
        written = api.call("POST", CONFIG_MAPS, {"metadata": {"generateName": "write-test-"}})
        api.delete(f"{CONFIG_MAPS}/{written['metadata']['name']}")
    return {"members": sizes, "skipped": sorted(members.keys() - serving.keys()), "was_full": before["full"]}
