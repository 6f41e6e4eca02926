"""Which of the changed settings are behind what happens to a node."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from kubewright.base import private_keys
from kubewright.lifecycle import diffs
from kubewright.lifecycle.decision import Effect, Machines
from kubewright.lifecycle.effects import taints_of
from kubewright.lifecycle.restarts import Restarts
from kubewright.lifecycle.settings import Setting, differences
from kubewright.render.host import BEFORE_JOIN
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node
from kubewright.state.prior import PriorState

MEMBERSHIP = ("", "count", "nodes", "hosts")
MACHINE = ("image", "image_format", "login_user", "flavor", "zones", "boot_volume", "volumes", "networks")
SERVER = ("image", "flavor", "zone", "volume_size", "volume_type", "volumes", "networks", "generation", "login_user")
#: A pool's keys that change a node in place.
IN_PLACE = (
    "labels",
    "taints",
    "node_labels",
    "node_taints",
    "schedulable",
    "kubelet",
    "containerd",
    "files",
    "before_join",
    "reboot",
    "extra_addresses",
)
CONTROLLERS, KUBELETS = ("control-plane",), ("control-plane", "worker")
#: The roles that a section reaches. The first match counts, and any other section reaches all.
REACH = {
    **dict.fromkeys(("ttl", "protect", "maintenance", "addons.values", "addons.charts", "addons.manifests"), ()),
    **dict.fromkeys(("addons.metrics_server", "addons.cinder_csi", "openstack"), ()),
    **dict.fromkeys(("kubernetes.kubelet", "kubernetes.proxy_mode", "registries", "artifacts.images"), KUBELETS),
    **dict.fromkeys(("kubernetes.kube_proxy", "kubernetes.feature_gates", "containerd", "runtime_classes"), KUBELETS),
    "dns": (),
    "cluster": (),
    "pool_stacks": CONTROLLERS,
    **dict.fromkeys(("addons.local_storage", "addons.load_balancer", "addons.gateway"), KUBELETS),
    "kubernetes.version": (*KUBELETS, "etcd"),
    **dict.fromkeys(("kubernetes", "api", "rotation.service_account_key", "rotation.encryption_key"), CONTROLLERS),
    **dict.fromkeys(("backups", "certificates", "etcd"), (*CONTROLLERS, "etcd")),
    **dict.fromkeys(("rotation.etcd_ca", "rotation.front_proxy_ca"), (*CONTROLLERS, "etcd")),
}


def place(spec: Spec, prior: PriorState, node: str) -> tuple[str, str]:
    """A node's pool and key, also of one that has left the cluster file."""
    if own := next((each for each in spec.nodes if each.name == node), None):
        return own.pool, own.key
    for pool, recorded in prior.settings.get("pools", {}).items():
        if keys := [key for key, host in (recorded.get("hosts") or {}).items() if host.get("node_name") == node]:
            return pool, keys[0]
    starts = {spec.node_prefix(pool): pool for pool in (*spec.pools, *prior.settings.get("pools", ()))}
    start = max(filter(node.startswith, starts), key=len, default="")
    return starts.get(start, ""), node.removeprefix(start)


def of_node(
    spec: Spec,
    prior: PriorState,
    machines: Machines,
    settings: Sequence[Setting],
    node: str,
    effect: Effect,
    restarts: Restarts,
) -> list[Setting]:
    """Where no setting explains it, as after a new release of kubewright, what differs on the node itself."""
    named = [_with_diff(each, restarts) for each in settings if _explains(spec, prior, each.key, node, effect)]
    if named or effect.action in ("created", "adopted", "removed"):
        return named
    state, found = prior.nodes[node], []
    if effect.action == "replaced" and state.server and machines.cloud:
        old, new = asdict(state.server.resolved), asdict(machines.cloud.resolved_servers[node])
        found = [each for each in differences(old, new) if each.key in SERVER]
    if effect.action == "changed" and (join := state.join):
        own = next(each for each in spec.nodes if each.name == node)
        old = {"version": join.version, "labels": join.labels, "taints": list(join.taints)}
        new = {"version": spec.kubernetes.version, "labels": own.labels, "taints": list(taints_of(own))}
        found = list(differences(old, new))
    return found + [each for path, pair in restarts.files.items() for each in _lines(path, *pair)]


def _with_diff(setting: Setting, restarts: Restarts) -> Setting:
    """The record of the cluster file has only digests of long texts, so this compares what is staged on the node."""
    match setting.key.split("."):
        case ["pools", _, "before_join"] if BEFORE_JOIN in restarts.files:
            old, new = restarts.files[BEFORE_JOIN]
            return replace(setting, diff=diffs.between(_text(old), _text(new)))
        case ["pools", _, "files"] if restarts.files or restarts.keys:
            old, new = ({file["path"]: file for file in files or ()} for files in (setting.old, setting.new))
            changed = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
            lines = (line for path in changed for line in _of_file(path, old.get(path), new.get(path), restarts))
            return replace(setting, diff=tuple(lines))
    return setting


def _of_file(
    path: str, was: Mapping[str, Any] | None, becomes: Mapping[str, Any] | None, restarts: Restarts
) -> Iterator[str]:
    """`was` and `becomes` are its entries in the records of the cluster file."""
    old, new = restarts.files.get(path, ({}, {}))
    yield f"--- {path}"
    if not becomes:  # Its content may have moved to a secret file.
        yield "# It is removed."
    elif becomes.get("secret"):
        yield "# It is secret."
    elif "data" in old or "data" in new:
        yield "# It is binary."
    else:
        yield from diffs.between(_text(old), _text(new))
    if old and new and old.get("mode") != new.get("mode"):
        yield f"# Its mode changes from {old.get('mode')} to {new.get('mode')}."
    elif was and becomes:  # Such as the units that it restarts.
        said = dict.fromkeys(("content", "source", "secret"))
        others = differences({**was, **said}, {**becomes, **said})
        yield from (f"# {each.key}: {each.old} -> {each.new}" for each in others)


def _text(file: Mapping[str, Any]) -> str:
    return "\n".join(file.get("lines", ()))


def reaches(spec: Spec, prior: PriorState, settings: Sequence[Setting], node: Node) -> bool:
    """Whether any of these may change a node that keeps its machine."""
    return any(_explains(spec, prior, each.key, node.name, Effect(node.role, "changed")) for each in settings)


def _explains(spec: Spec, prior: PriorState, key: str, node: str, effect: Effect) -> bool:
    if effect.role == "bastion":
        sections = ("authorized_keys", "rotation.ssh_key")
        return _under(key, *(sections if effect.action == "changed" else ("openstack.bastion", "openstack.access")))
    if not _under(key, "pools"):
        roles = next((roles for section, roles in REACH.items() if _under(key, section)), (effect.role,))
        return effect.action == "changed" and effect.role in roles
    _, pool, part, item = [*key.split(".", 3), "", ""][:4]
    own_pool, own_key = place(spec, prior, node)
    by_node = part in ("hosts", "replace", "node_labels", "node_taints")
    its_own = pool == own_pool and (not by_node or item.partition(".")[0] in ("", own_key))
    if effect.action == "replaced":
        return its_own and part in (*MACHINE, "hosts", "replace")
    if effect.action != "changed":
        return its_own and part in MEMBERSHIP
    held = {prior.settings["pools"].get(pool, {}).get("role"), spec.pools[pool].role if pool in spec.pools else None}
    # Every node knows the controllers, and every controller knows etcd's members.
    known = bool(held - {None, "worker"})
    return (its_own and part in IN_PLACE) or (known and part in MEMBERSHIP)


def _under(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _lines(path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Setting]:
    texts = ("\n".join(file.get("lines", ())) for file in (old, new))
    if any("-----BEGIN" in text or private_keys.line_of(text) for text in texts):
        return
    if not ("lines" in old and "lines" in new):
        was, becomes = (file.get("link", "(a file)") if file else None for file in (old, new))
        yield Setting(path, was, becomes)
        return
    before, after = ([line.strip(" \\,") for line in file["lines"]] for file in (old, new))
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        if kind != "equal":
            yield Setting(path, " ".join(before[start:end]) or None, " ".join(after[new_start:new_end]) or None)
