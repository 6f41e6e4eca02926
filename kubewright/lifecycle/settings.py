"""What differs between two records of the cluster file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kubewright.base import layout, private_keys
from kubewright.lifecycle import diffs
from kubewright.state.migrations import EARLIER_DEFAULTS

#: The keys that an earlier release's record lacks, with their defaults.
NEW_KEYS: dict[str, object] = {
    "dns": {"replicas": None, "stub_domains": {}, "extra_plugins": None, "extra_servers": None},
    "etcd": {"quota_mib": layout.ETCD_QUOTA_MIB, "flags": {}},
    "maintenance": {"window": None, "reboots": True},
    r"containerd|runtime_classes|pool_stacks|etcd\.flags|kubernetes\.(kube_proxy|feature_gates)": {},
    r"pools\.[^.]+\.node_(labels|taints)": {},
    r"addons\.(local_storage|gateway)": False,
    r"api\.port": layout.API_PORT,
    r"local\.machines": "container",
    r"openstack\.port_security": True,
    r"pools\.[^.]+\.(containerd|volumes|metadata|addresses|extra_addresses)": {},
    r"pools\.[^.]+\.(address_pairs|networks|tags)": [],
    r"ssh\.trusted_cidrs": [],
}
#: What an earlier release recorded where the file said nothing. Hosts keep it, so it is no change.
OLD_DEFAULTS = {f"ssh.{key}": value for key, value in EARLIER_DEFAULTS.items()}


@dataclass(frozen=True)
class Setting:
    key: str
    old: Any
    new: Any
    #: The `file:line` that gives the new value, or takes the old one out. None for a default.
    origin: str | None = field(default=None, compare=False)
    #: For scripts and files: the lines of a unified diff.
    diff: tuple[str, ...] = field(default=(), compare=False)


def located(settings: Iterable[Setting], origins: Mapping[str, str]) -> list[Setting]:
    return [replace(each, origin=origins.get(each.key)) for each in settings]


def refuse_changes(
    before: Mapping[str, str], now: Mapping[str, str], where: str, then: str = "or build a new stack"
) -> Iterator[str]:
    """For settings that are made once."""
    for key, value in now.items():
        if before.get(key, value) != value:
            yield f"{key}: cannot change from {before[key]} to {value} {where}; set it back, {then}"


def differences(old: Any, new: Any, key: str = "") -> Iterator[Setting]:
    """By dotted key. A section that comes or goes is one difference."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in sorted({*old, *new}):
            dotted = f"{key}.{name}" if key else name
            if not _is_no_change(dotted, name, old, new):
                yield from differences(old.get(name), new.get(name), dotted)
    elif old != new:
        # A state of an earlier release may hold a key.
        old, new = private_keys.without(old), private_keys.without(new)
        if re.fullmatch(r"pools\.[^.]+\.files", key) and old and new:
            secret = {file["path"] for file in new if file.get("secret")}
            old = [{**file, "content": None} if file["path"] in secret and "content" in file else file for file in old]
        yield Setting(key, old, new, diff=_of_texts(key, old, new))


def _of_texts(key: str, old: Any, new: Any) -> tuple[str, ...]:
    """Of a long script the record has only a digest, and `reasons` takes its diff from the nodes' files."""
    texts = [each for each in (old, new) if each is not None]
    if key.endswith(".before_join") or not all(isinstance(each, str) for each in texts):
        return ()
    return diffs.between(old or "", new or "") if any("\n" in each.rstrip("\n") for each in texts) else ()


def _is_no_change(key: str, name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    if name in old:
        return key in OLD_DEFAULTS and (old[name], new.get(name)) == (OLD_DEFAULTS[key], None)
    # A stack's first record of its source only says which one it is taken to have.
    return key == "artifacts.source" or any(re.fullmatch(it, key) and new[name] == NEW_KEYS[it] for it in NEW_KEYS)
