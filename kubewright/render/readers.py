"""Which units read a pool's files. A change of such a file restarts them."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from kubewright.render import backups, containerd, control_plane, etcd, firewall, host, network_policy, node, units
from kubewright.render.files import File
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Pool

_UNITS = {
    "etcd": (etcd.UNIT, backups.TIMER),
    "control-plane": (
        control_plane.API_SERVER,
        control_plane.MANAGER,
        control_plane.SCHEDULER,
        control_plane.APPROVER,
        control_plane.VRRP,
        network_policy.COMPILER,
    ),
    "node": (
        containerd.UNIT,
        node.KUBELET,
        node.KUBE_PROXY,
        node.BALANCER,
        node.PODNET,
        node.PODGUARD,
        network_policy.ENFORCER,
    ),
}
#: The kubelet's settings whose paths it watches by itself, only writes to, or that are cgroups.
_NOT_READ = re.compile(r"staticPodPath|volumePluginDir|podLogsDir|.*[cC]group.*")
_BETWEEN_WORDS = re.compile(r"""[\s"',:;=()\[\]{}]+""")


def units_of(groups: Sequence[str]) -> dict[str, str]:
    """Each unit that a node with these groups may have, and its group."""
    return {firewall.UNIT: groups[0]} | {unit: group for group in groups for unit in _UNITS[group]}


def read_by(unit: str, spec: Spec, pool: Pool, files: Sequence[File]) -> set[str]:
    """The paths of its drop-ins, of the files that its settings name, and of those that any of these names.

    A file whose `restart` names the unit is among them, but not what that file names.
    """
    texts = {file.path: file.content if isinstance(file.content, str) else "" for file in files}
    texts.pop(host.BEFORE_JOIN, None)
    found = {path for path in texts if _is_drop_in(path, unit)}
    found |= {path for value in _values(_settings(unit, spec, pool)) for path in _named(value, "/", list(texts))}
    unread = list(found)
    while unread:
        path = unread.pop()
        text = re.sub(r"(?m)(^|\s)#.*", "", texts[path])
        new = _named(text, posixpath.dirname(path), list(texts)) - found
        found |= new
        unread += new
    return found | {file.path for file in pool.files if unit in file.restart}


def _settings(unit: str, spec: Spec, pool: Pool) -> Mapping[str, object]:
    kubernetes = spec.kubernetes
    by_unit: dict[str, Mapping[str, object]] = {
        control_plane.API_SERVER: kubernetes.api_server_flags,
        control_plane.MANAGER: kubernetes.controller_manager_flags,
        control_plane.SCHEDULER: kubernetes.scheduler_flags,
        node.KUBELET: {key: value for key, value in spec.kubelet_of(pool).items() if not _NOT_READ.fullmatch(key)},
    }
    return by_unit.get(unit, {})


def _values(setting: object) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, Mapping | list | tuple):
        for each in setting.values() if isinstance(setting, Mapping) else setting:
            yield from _values(each)


def _is_drop_in(path: str, unit: str) -> bool:
    """systemd also reads the folder of the unit's type, and of each start of its name that ends in a dash."""
    name, _, kind = unit.rpartition(".")
    starts = [f"{name[: at + 1]}.{kind}" for at, letter in enumerate(name) if letter == "-"]
    folders = [f"{units.FOLDER}/{each}.d" for each in (unit, kind, *starts)]
    return path.endswith(".conf") and posixpath.dirname(path) in folders


def _named(text: str, base: str, paths: Sequence[str]) -> set[str]:
    """A relative path counts from `base`, and only for a file: any word might be a folder's name."""
    words = {re.sub("^-?/+", "/", word) for word in (text, *_BETWEEN_WORDS.split(text))}
    named = {posixpath.normpath(posixpath.join(base, word)) for word in words}
    folders = {posixpath.normpath(word) for word in words if word.startswith("/")} - {"/"}
    return {
        path
        for path in paths
        if path in named
        or not folders.isdisjoint(map(str, PurePosixPath(path).parents))
        or (_BETWEEN_WORDS.search(path) and posixpath.relpath(path, base) in text)
    }
