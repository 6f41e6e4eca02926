"""Rules on pools and their nodes."""

import stat
from collections import Counter
from collections.abc import Iterable

from kubewright.base.layout import POOL_LABEL
from kubewright.spec.limits import MAX_NODES
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Pool
from kubewright.spec.problems import Key, Report, quoted
from kubewright.spec.resolve import ROLE_LABEL, RUNTIME_LABEL, holds_key, node_keys, size

MAX_NAME = 63
SIZE_KEYS = ("count", "nodes", "hosts")


def check_total(spec: Spec, report: Report) -> None:
    """Stops before any node is made."""
    if (total := sum(map(size, spec.pools.values()))) > MAX_NODES:
        report.stop(("pools",), f"{total:,} nodes are over the limit of {MAX_NODES:,}, split the cluster")


def check(spec: Spec, back_end: str | None, report: Report) -> None:
    for name, pool in spec.pools.items():
        key = ("pools", name)
        if name == "bastion":
            report.add(key, f"the name {spec.name}-bastion is reserved for the bastion, rename the pool")
        _size(pool, key, back_end, report)
        _role(pool, key, report)
        _by_node(pool, key, report)
        _labels_and_taints(pool, key, report)
        _files(pool, (*key, "files"), report)
    _names(spec, report)
    if not spec.cluster:
        _quorum(spec, report)


def _size(pool: Pool, key: Key, back_end: str | None, report: Report) -> None:
    for node in _repeated(pool.nodes or ()):
        report.refuse((*key, "nodes"), f"has {node} twice (letter case does not count), rename or remove one")
    if not report.read(*((*key, name) for name in SIZE_KEYS)):
        return
    given = [name for name in SIZE_KEYS if getattr(pool, name) is not None]
    if not given:
        report.add(key, f"has no nodes, add {'`hosts`' if back_end == 'ssh' else '`count` or `nodes`'}")
        report.mark_unread((*key, "count"))
    elif len(given) > 1:
        report.refuse((*key, given[1]), f"is given beside `{given[0]}`, keep one")
    elif not size(pool) and pool.role in ("control-plane", "etcd"):
        report.refuse((*key, given[0]), f"leaves the {pool.role} pool empty, give it a node or remove the pool")


def _role(pool: Pool, key: Key, report: Report) -> None:
    if not report.read((*key, "role")):
        return
    if pool.role == "etcd":
        for name in ("labels", "taints", "node_labels", "node_taints", "kubelet", "containerd", "schedulable"):
            if getattr(pool, name):
                report.add((*key, name), "means nothing for etcd machines, which run no kubelet, remove it")
    if pool.role == "worker" and report.given((*key, "schedulable")) and not pool.schedulable:
        report.add((*key, "schedulable"), "is for controllers only, use `taints` to keep pods off workers")
    if pool.role != "worker" and pool.max_unavailable != 1:
        report.add((*key, "max_unavailable"), f"{pool.role} nodes change one at a time to keep quorum, remove it")


def _labels_and_taints(pool: Pool, key: Key, report: Report) -> None:
    own = (POOL_LABEL, f"{ROLE_LABEL}control-plane", f"{ROLE_LABEL}{pool.role}", "kubernetes.io/hostname")
    labels = [(("labels",), pool.labels), *((("node_labels", node), it) for node, it in pool.node_labels.items())]
    for place, names in labels:
        for label in (label for label in names if label in own or label.startswith(RUNTIME_LABEL)):
            report.add((*key, *place, label), "is set by kubewright, remove it")
    taints = [(("taints",), pool.taints), *((("node_taints", node), it) for node, it in pool.node_taints.items())]
    for place, listed in taints:
        for taint in _repeated(f"{taint.key}:{taint.effect}" for taint in listed if taint.key):
            report.add((*key, *place), f"has {taint} twice, keep one")


def _by_node(pool: Pool, key: Key, report: Report) -> None:
    given = [(part, name) for part in ("replace", "node_labels", "node_taints") for name in getattr(pool, part)]
    if not given or not report.read(*((*key, name) for name in SIZE_KEYS)):
        return
    known = node_keys(pool)
    listed = ", ".join(known if len(known) <= 8 else [*known[:3], "...", known[-1]])
    for part, name in given:
        if name not in known and not report.has_problem((*key, part, name)):
            fix = f"use a node's key ({listed}), or remove it" if known else "remove it"
            report.add((*key, part, name), f"is not a node of this pool, {fix}")


def _files(pool: Pool, key: Key, report: Report) -> None:
    paths = [file.path for file in pool.files if file.path]
    folders = {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}
    for path in (*_repeated(paths), *sorted(folders.intersection(paths))):
        report.add(key, f"has {quoted(path)} twice, as a file or a folder, keep one")
    for index, file in enumerate(pool.files):
        known = report.read((*key, index, "content"), (*key, index, "source"))
        if known and (file.content is None) == (file.source is None):
            report.add((*key, index), f"has {'both' if file.source else 'neither'} of `content` and `source`, give one")
        if file.secret and file.mode and int(file.mode, 8) & stat.S_IROTH and holds_key(file):
            fix = "remove it, or give one like 0600 or 0640"
            report.add((*key, index, "mode"), f"would let everyone on the node read the file's private key, {fix}")


def _names(spec: Spec, report: Report) -> None:
    owners: dict[str, str] = {}
    faults: dict[str, str] = {}
    for node in spec.nodes:
        if len(node.name) > MAX_NAME and report.read(("name",)):
            cause = f"the node name {quoted(node.name)} is longer than {MAX_NAME} characters"
            faults.setdefault(node.pool, f"{cause}, shorten the name of the cluster, the pool or the node")
        elif (owner := owners.setdefault(node.name, node.pool)) != node.pool:
            cause = f"the node name {quoted(node.name)} comes from the pool {quoted(owner)} too"
            faults.setdefault(node.pool, f"{cause}, rename a pool or a node")
    for pool, message in faults.items():
        report.add(("pools", pool), message)


def _quorum(spec: Spec, report: Report) -> None:
    roles: list[Key] = [("pools", name, "role") for name in spec.pools] or [("pools",)]
    if not report.read(*roles):
        return
    if not any(pool.role == "control-plane" for pool in spec.pools.values()):
        report.add(("pools",), "has no control plane, add a pool with `role: control-plane`")
    role = "etcd" if any(pool.role == "etcd" for pool in spec.pools.values()) else "control-plane"
    sizes = [("pools", name, key) for name, pool in spec.pools.items() if pool.role == role for key in SIZE_KEYS]
    members = len(spec.etcd_members)
    if sizes and report.read(*sizes) and members not in (1, 3, 5):
        fix = f"have 1, 3 or 5 {role} nodes" + ("" if role == "etcd" else ", or add a pool with `role: etcd`")
        report.add(next(filter(report.given, sizes)), f"etcd would have {members} members, {fix}")


def _repeated(items: Iterable[str]) -> list[str]:
    return [item for item, count in Counter(items).items() if count > 1]
