"""Everything that is staged on one node: its public files, and its keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kubewright.render import (
    backups,
    containerd,
    control_plane,
    etcd,
    firewall,
    host,
    machine_defaults,
    network_policy,
    node,
    readers,
)
from kubewright.render.files import File, Payload
from kubewright.render.view import View
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node


def groups_of(member: Node) -> list[str]:
    """In the order in which they start."""
    held = {"etcd": member.runs_etcd, "control-plane": member.role == "control-plane", "node": member.role != "etcd"}
    return [group for group, has in held.items() if has]


def access(user: str, keys: Sequence[str], first_key: str | None) -> dict[str, object]:
    return {"user": user, "keys": list(keys), "first_key": first_key or ""}


def public(view: View, logins: Mapping[str, object]) -> Payload:
    groups: dict[str, list[File]] = {group: [] for group in groups_of(view.node)}
    if "etcd" in groups:
        groups["etcd"] += etcd.files(view) + backups.files(view)
    if "control-plane" in groups:
        groups["control-plane"] += control_plane.files(view) + network_policy.compiler(view)
    if "node" in groups:
        groups["node"] += node.files(view) + host.for_pods() + network_policy.enforcer(view)
    groups[groups_of(view.node)[0]] += [
        host.firewall(view),
        *firewall.files(view),
        *host.time_servers(view.spec),
        *host.updaters_off(view.spec),
        *machine_defaults.sshd_beside_them(view),
    ]
    for group, files in _pool_files(view.spec, view.node, secret=False).items():
        groups[group] += files
    at_once = control_plane.vrrp_peers(view) + firewall.servers(view)
    settings = {"access": logins, "keyless": not has_keys(view.spec, view.node)}
    if early := _before_join(view.spec, view.node):
        settings["early"] = early
    return Payload.of({"host": at_once, **_with_owners(groups)}, host=settings)


def _pool_files(spec: Spec, member: Node, secret: bool) -> dict[str, list[File]]:
    """By group. A file is in the groups of the units that read it, and in the first if none does."""
    pool, groups = spec.pools[member.pool], groups_of(member)
    found: dict[str, list[File]] = {group: [] for group in groups}
    if not (files := host.pool_files(pool, secret)):
        return found
    group_of, both = readers.units_of(groups), files + host.pool_files(pool, not secret)
    read = {unit: readers.read_by(unit, spec, pool, both) for unit in group_of}
    for file in files:
        users = [unit for unit in group_of if file.path in read[unit]]
        others = tuple(unit for unit in dict.fromkeys(file.restart) if unit not in group_of)
        for group in {group_of[unit] for unit in users} or groups[:1]:
            own = tuple(unit for unit in users if group_of[unit] == group)
            found[group].append(replace(file, units=own, restart=others))
    return found


def _before_join(spec: Spec, member: Node) -> dict[str, list[str]]:
    """The script runs in the first group's turn, and is promised all of the pool's files: these are the others."""
    if not spec.pools[member.pool].before_join:
        return {}
    public, secret = (_with_owners(_pool_files(spec, member, secret)) for secret in (False, True))
    later = {
        group: [file.path for file in public[group] + secret[group] if not file.owner]
        for group in groups_of(member)[1:]
    }
    return {group: paths for group, paths in later.items() if paths}


def of_pool(spec: Spec, member: Node, **cluster: Any) -> Payload:
    """What the workers of that one's pool share: the files of a usual machine, with no name and no address."""
    facts = {"cgroup": 2, "container": spec.in_containers, "resolv_conf": "/etc/resolv.conf"}
    whole = public(View(spec, replace(member, name="NAME"), "ADDRESS", facts, **cluster), {})
    return Payload({"groups": {"node": whole.content["groups"]["node"]}})


def _with_owners(groups: Mapping[str, Sequence[File]]) -> dict[str, list[File]]:
    """A file that several groups need belongs to the one that starts first. No other writes it, or rolls it back."""
    owners: dict[str, str] = {}
    return {
        group: [
            file if owners.setdefault(file.path, group) == group else replace(file, owner=owners[file.path])
            for file in files
        ]
        for group, files in groups.items()
    }


def for_bastion(logins: Mapping[str, object]) -> Payload:
    return Payload.of({}, host={"access": logins})


def has_keys(spec: Spec, member: Node) -> bool:
    logins = any(registry.password_env for registry in spec.registries.values())
    return member.role != "worker" or logins or any(file.secret for file in spec.pools[member.pool].files)


def keys(
    spec: Spec,
    member: Node,
    secrets: Mapping[str, str],
    encryption: Sequence[Sequence[str]],
    variables: Mapping[str, str],
) -> Payload:
    groups: dict[str, list[File]] = {group: [] for group in groups_of(member)}
    if "etcd" in groups:
        groups["etcd"] += etcd.keys(secrets) + backups.keys(spec, variables)
    if "control-plane" in groups:
        groups["control-plane"] += control_plane.keys(secrets, encryption)
    if "node" in groups:
        groups["node"] += containerd.keys(spec, variables)
    for group, files in _pool_files(spec, member, secret=True).items():
        groups[group] += files
    return Payload.of(_with_owners(groups), salt=secrets["salt"])
