"""Which units an activation restarts. This follows `Stale` in the agent's stage package, and `startNode`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubewright.base import layout
from kubewright.plan.cluster import ClusterChanges
from kubewright.plan.preview import Change
from kubewright.render import containerd, units
from kubewright.render.control_plane import API_SERVER, MANAGER
from kubewright.render.files import digests_of
from kubewright.render.node import KUBE_PROXY, KUBELET
from kubewright.spec import rotation
from kubewright.spec.model import Turnover

#: Each group of files, and the step that activates it.
STEPS = {"etcd": "etcd", "control-plane": "control-plane", "node": "join"}

Files = Mapping[str, Mapping[str, Any]]


@dataclass
class Restarts:
    certain: set[str] = field(default_factory=set)
    possible: set[str] = field(default_factory=set)
    started: set[str] = field(default_factory=set)
    stopped: set[str] = field(default_factory=set)
    #: By path: each changed file, old and new. One that is missing is empty.
    files: dict[str, tuple[Mapping[str, Any], Mapping[str, Any]]] = field(default_factory=dict)


def of_node(cluster: ClusterChanges, node: str) -> Restarts:
    """For a node that keeps its machine."""
    found, staged = Restarts(), cluster[f"{node}/files"]
    if staged.old and staged.new:
        found.files |= _changed(staged.old, staged.new, "host")
    for group, kind in STEPS.items():
        activation = cluster[f"{node}/{kind}"]
        if activation.action == "create":
            found.started |= _units(_files(staged.new or staged.old, group))
        elif activation.action in ("update", "replace"):
            _activate(found, cluster, node, group, activation)
    found.certain -= found.started | found.stopped
    found.possible -= found.certain | found.started | found.stopped
    return found


def _activate(found: Restarts, cluster: ClusterChanges, node: str, group: str, activation: Change) -> None:
    staged = cluster[f"{node}/files"]
    old, new = _files(staged.old, group), _files(staged.new, group)
    running = _units(new or old)
    active = activation.old.get("digests", {})
    if not old or digests_of({group: staged.old["groups"][group]})[group] != active.get("files"):
        # A run staged files and did not record their activation, so the state cannot tell which ones are at work.
        found.possible |= running
    elif staged.new:
        changed = _changed(staged.old, staged.new, group)
        found.files |= changed
        found.certain |= running & _users(after or before for before, after in changed.values())
        found.started |= running - _units(old)
        found.stopped |= _units(old) - running
        if group == "node" and layout.SIGNER in changed:  # The kubelet starts over, with a token.
            found.certain |= running & {KUBELET, KUBE_PROXY}
    else:
        # One unknown value hides the whole payload. Files with a certificate that goes are sure to change.
        retired = cluster.retired_certificates
        found.certain |= running & _users(file for file in old.values() if any(pem in text_of(file) for pem in retired))
        found.possible |= running
    if _keys_differ(cluster[f"{node}/keys"], active, activation.new.get("digests")):
        certain, possible = _users_of_keys(cluster, node, group)
        found.certain |= certain
        found.possible |= possible


def _keys_differ(keys: Change, active: Mapping[str, str], wanted: Mapping[str, str] | None) -> bool:
    if wanted is not None:
        return wanted.get("keys", "") != active.get("keys", "")
    return keys.action in ("create", "delete") or "stdin" in keys.properties


def _users_of_keys(cluster: ClusterChanges, node: str, group: str) -> tuple[set[str], set[str]]:
    """Certain and possible ones. Keys are secret, so this goes by the settings. A certificate's key changes with it."""
    old, new = cluster["settings"].old, cluster["settings"].new
    if group == "control-plane":
        if not (old and new):
            return set(), {API_SERVER, MANAGER}
        before, after = old["rotation"], new["rotation"]
        if _signer(before["service_account_key"]) != _signer(after["service_account_key"]):
            return {API_SERVER, MANAGER}, set()
        return {API_SERVER} if before["encryption_key"] != after["encryption_key"] else set(), set()
    if group == "node":
        if not (old and new):
            return set(), {containerd.UNIT}
        if any(each["password_env"] for record in (old, new) for each in record["registries"].values()):
            # A worker's secret files are in this group too, and restart nothing.
            shared = any(file["secret"] for pool in cluster.pool(node) for file in pool.get("files", ()))
            sure = cluster[f"{node}/{STEPS[group]}"].new and not shared
            return {containerd.UNIT} if sure else set(), {containerd.UNIT}
    return set(), set()


def _signer(turnover: Mapping[str, Any]) -> int:
    return rotation.signer(Turnover(**turnover))


def _files(payload: Mapping[str, Any], group: str) -> Files:
    files: Files = payload.get("groups", {}).get(group, {}).get("files", {})
    return files


def _changed(
    before: Mapping[str, Any], after: Mapping[str, Any], group: str
) -> dict[str, tuple[Mapping[str, Any], Mapping[str, Any]]]:
    """A file that only moves to another group is handed over as it is."""

    def content(file: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in file.items() if key not in ("units", "owner")}

    def find(payload: Mapping[str, Any], path: str) -> Mapping[str, Any]:
        places = (_files(payload, each) for each in (group, *payload.get("groups", ())))
        return next((files[path] for files in places if path in files), {})

    paths = sorted({*_files(before, group), *_files(after, group)})
    pairs = {path: (find(before, path), find(after, path)) for path in paths}
    return {path: (old, new) for path, (old, new) in pairs.items() if content(old) != content(new)}


def _units(files: Files) -> set[str]:
    """Those whose unit files these are."""
    return {unit for path, file in files.items() for unit in file.get("units", ()) if path == f"{units.FOLDER}/{unit}"}


def _users(files: Iterable[Mapping[str, Any]]) -> set[str]:
    return {unit for file in files for unit in file.get("units", ())}


def text_of(file: Mapping[str, Any]) -> str:
    return "\n".join(file.get("lines", ()))
