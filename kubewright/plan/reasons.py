"""Which of the changed settings are behind what happens to a node."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.base import private_keys
from kubewright.lifecycle.openstack.servers import PREFIX
from kubewright.plan.cluster import ClusterChanges
from kubewright.plan.report import Effect
from kubewright.plan.restarts import Restarts, text_of
from kubewright.plan.settings import Setting, differences

MEMBERSHIP = ("", "count", "nodes", "hosts")
MACHINE = ("image", "image_format", "login_user", "flavor", "zones", "boot_volume")
#: A pool's keys that change a node in place.
IN_PLACE = ("labels", "taints", "schedulable", "kubelet", "files", "before_join", "reboot")
CONTROLLERS, KUBELETS = ("control-plane",), ("control-plane", "worker")
#: The roles that a section reaches. The first match counts, and any other section reaches all.
REACH = {
    **dict.fromkeys(("ttl", "protect", "addons.values", "addons.charts", "addons.manifests"), ()),
    **dict.fromkeys(("addons.metrics_server", "addons.cinder_csi", "openstack"), ()),
    **dict.fromkeys(("kubernetes.kubelet", "kubernetes.proxy_mode", "registries", "artifacts.images"), KUBELETS),
    "kubernetes.version": (*KUBELETS, "etcd"),
    **dict.fromkeys(("kubernetes", "api", "rotation.service_account_key", "rotation.encryption_key"), CONTROLLERS),
    **dict.fromkeys(("backups", "certificates", "rotation.etcd_ca", "rotation.front_proxy_ca"), (*CONTROLLERS, "etcd")),
}


def of_node(cluster: ClusterChanges, node: str, effect: Effect, restarts: Restarts) -> list[Setting]:
    """Where no setting explains it, as after a new release of kubewright, what differs on the node itself."""
    named = [each for each in cluster.settings or () if _explains(cluster, each.key, node, effect)]
    if named or effect.action in ("created", "removed"):
        return named
    if effect.action == "replaced":
        return _machine(cluster, node)
    join = cluster[f"{node}/join"]
    described = (differences(join.old.get(key), join.new.get(key), key) for key in ("version", "labels", "taints"))
    found = [each for some in described for each in some] if join.old and join.new else []
    return found + [each for path, pair in restarts.files.items() for each in _lines(path, *pair)]


def _explains(cluster: ClusterChanges, key: str, node: str, effect: Effect) -> bool:
    if effect.role == "bastion":
        sections = ("authorized_keys", "rotation.ssh_key")
        return _under(key, *(sections if effect.action == "changed" else ("openstack.bastion", "openstack.access")))
    if not _under(key, "pools"):
        roles = next((roles for section, roles in REACH.items() if _under(key, section)), (effect.role,))
        return effect.action == "changed" and effect.role in roles
    _, pool, part, item = [*key.split(".", 3), "", ""][:4]
    own_pool, own_key = cluster.places.get(node, ("", ""))
    its_own = pool == own_pool and (part not in ("hosts", "replace") or item.partition(".")[0] in ("", own_key))
    if effect.action == "replaced":
        return its_own and part in (*MACHINE, "hosts", "replace")
    if effect.action != "changed":
        return its_own and part in MEMBERSHIP
    records = (cluster["settings"].old, cluster["settings"].new)
    # Every node knows the controllers, and every controller knows etcd's members.
    known = any(record["pools"].get(pool, {}).get("role", "worker") != "worker" for record in records)
    return (its_own and part in IN_PLACE) or (known and part in MEMBERSHIP)


def _under(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _machine(cluster: ClusterChanges, node: str) -> list[Setting]:
    machine, server = cluster[f"{node}/machine"], cluster[f"{node}/server"]
    old, new = machine.old, machine.new
    if cluster.has(f"{node}/server"):
        held = (state.get("inputs", {}).get("metadata") for state in (server.before, server.after))
        old, new = (
            {key.removeprefix(PREFIX): value for key, value in each.items()} if isinstance(each, Mapping) else {}
            for each in held
        )
    keys = ("image", "flavor", "zone", "volume_size", "volume_type", "generation", "user", "login_user")
    return [each for key in keys for each in differences(old.get(key), new.get(key), key)] if old and new else []


def _lines(path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Setting]:
    if any("-----BEGIN" in text or private_keys.line_of(text) for text in map(text_of, (old, new))):
        return
    if not ("lines" in old and "lines" in new):
        yield Setting(path, *(file.get("link", "(a file)") if file else None for file in (old, new)))
        return
    before, after = ([line.strip(" \\,") for line in file["lines"]] for file in (old, new))
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        if kind != "equal":
            yield Setting(path, " ".join(before[start:end]) or None, " ".join(after[new_start:new_end]) or None)
