"""Changes that a running cluster cannot take, refused in the preview."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kubewright.spec.model import Spec

Records = Mapping[str, Mapping[str, Any]]


def lasting_settings(spec: Spec) -> dict[str, str]:
    """What is set once, when the cluster is founded."""
    return {
        "name": spec.name,
        "the back end": spec.back_end,
        "network.pods": str(spec.network.pods),
        "network.plugin": spec.network.plugin,
        "network.services": str(spec.network.services),
        "kubernetes.cluster_domain": spec.kubernetes.cluster_domain,
        **({"network.nodes": str(spec.network.nodes)} if spec.local else {}),
    }


def setting_changes(spec: Spec, founded: Mapping[str, str]) -> Iterator[str]:
    founded = {"network.plugin": "builtin", **founded} if founded else {}  # Not every stack has recorded it.
    for key, value in lasting_settings(spec).items():
        if founded.get(key, value) != value:
            yield (
                f"{key}: cannot change from {founded[key]} to {value} in a running cluster; "
                "set it back, or build a new stack"
            )


def role_changes(spec: Spec, leaves: Records) -> Iterator[str]:
    for node in spec.nodes:
        before = leaves.get(node.name)
        if before and before["role"] != node.role:
            yield (
                f"pools.{node.pool}.role: {node.name} is a {before['role']} node; "
                "add a new pool, and then remove this one"
            )
        elif before and before["runs_etcd"] != node.runs_etcd:
            yield (
                f"pools: {node.name} would {'start' if node.runs_etcd else 'stop'} running etcd; "
                "etcd cannot move between the control plane and a pool of its own"
            )


def version_skew(spec: Spec, running: Records) -> Iterator[str]:
    """`running` is every node's last good step, so a half-done upgrade must be finished before the next."""
    wanted = _minor(spec.kubernetes.version)
    versions = sorted({record["version"] for record in running.values()}, key=_minor)
    if versions and wanted < _minor(versions[-1]):
        yield (
            f"kubernetes.version: the cluster runs {versions[-1]}, and cannot go back to an earlier minor release; "
            "set it back"
        )
    elif versions and wanted > _minor(versions[0]) + 1:
        yield (
            f"kubernetes.version: the cluster runs {versions[0]}, and goes one minor release at a time; "
            f"upgrade to 1.{_minor(versions[0]) + 1} first"
        )


def quorum_loss(spec: Spec, members: Collection[str], replaced: Collection[str], running: Records) -> Iterator[str]:
    """`members` are the nodes that have run etcd."""
    wanted = {node.name for node in spec.etcd_members}
    if members and not wanted & set(members):
        yield (
            "pools: every etcd member would go at once; "
            "keep one of them until the new ones have joined, and remove it in a second `pulumi up`"
        )
    elif len(wanted) == 1 and (only := wanted & set(members) & set(replaced)):
        yield (
            f"pools: replacing {only.pop()} would lose the cluster's only copy of etcd; "
            "grow etcd to 3 members, then replace it, then shrink again"
        )
    # One can be replaced before any kubelet is upgraded. With more, a new kubelet would meet an old API server.
    if upgrading(spec, running) and sum(node.name in replaced for node in spec.controllers) > 1:
        yield (
            "kubernetes.version: an upgrade can replace one controller, and no more; make the two changes in two runs, "
            "and take other controllers that are dead out of the cluster file"
        )


def upgrading(spec: Spec, running: Records) -> bool:
    return any(record["version"] != spec.kubernetes.version for record in running.values())


def etcd_skew(wanted: str, running: Collection[str]) -> Iterator[str]:
    """etcd's version comes with kubewright's. etcd itself goes forward only, one minor release at a time."""
    major, minor = wanted.split(".")[0], _minor(wanted)
    for version in sorted(running):
        if version.split(".")[0] != major or minor - _minor(version) not in (0, 1):
            yield (
                f"etcd: the cluster runs {version}, and cannot go to this kubewright's {wanted}; use a release of "
                f"kubewright that has the same minor release of etcd as the cluster, or the next"
            )


def cloud_switch(spec: Spec, joins: Records, replaced: Collection[str]) -> Iterator[str]:
    """A new machine takes no pod until the controller works, which is not proved before every node has joined."""
    was_off = bool(joins) and not any("provider_id" in join for join in joins.values())
    if spec.addons.cloud_controller and was_off and replaced:
        yield "addons.cloud_controller: cannot be switched on while machines are replaced; do that in two runs"


def forced_loss(members: Collection[str], forced: Collection[str]) -> Iterator[str]:
    """`forced` are members whose machines Pulumi itself was told to replace, which it does at once."""
    if forced and len(members) - len(forced) <= len(members) // 2:
        yield (
            f"--replace: replacing {', '.join(sorted(forced))} at once would lose etcd's data;"
            " use the pool's `replace`, which takes one member at a time"
        )


def protected_restore(spec: Spec) -> Iterator[str]:
    if spec.protect:
        yield "protect: a restore discards etcd's present data; set `protect: false` for it, and back afterwards"


def _minor(version: str) -> int:
    return int(version.split(".")[1])
