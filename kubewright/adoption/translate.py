"""From what a survey found to a cluster file."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from kubewright.adoption import control_plane, dns, kubelets, runtime, structure
from kubewright.adoption.draft import Draft
from kubewright.adoption.found import Found, Host
from kubewright.spec.model import Spec
from kubewright.spec.resolve import natural

POOLS = {"control-plane": "control", "worker": "workers", "etcd": "etcd"}


def translate(
    found: Found, stack: str, ssh: Mapping[str, Any], without: Collection[str] = ()
) -> tuple[Draft, Spec | None]:
    """`ssh` is that section. The `Spec` has no carried setting, and is None if even so the cluster is refused."""
    draft = Draft(without)
    structure.describe(found, draft)
    draft.cluster["ssh"] = dict(ssh)
    _pools(found, draft)
    if draft.refused:  # The rest may not even make sense.
        return draft, None
    control_plane.carry(found, draft, stack)
    kubelets.carry_proxy(found, draft)
    runtime.carry(found, draft)
    dns.carry(found, draft)
    if bare := draft.checked(stack, draft.cluster):
        draft.refused |= dict(structure.of_the_spec(found, bare))
    return draft, None if draft.refused else bare


def _pools(found: Found, draft: Draft) -> None:
    """Hosts share a pool if they have the same role and settings."""
    groups: dict[str, list[Host]] = {}
    for host in sorted(found.hosts, key=lambda it: (list(POOLS).index(it.role), natural(it.name))):
        settings = [kubelets.settings(host, draft), runtime.drop_in(host, draft)] if host.node else [{}, ""]
        schedulable = host.role == "control-plane" and kubelets.is_schedulable(host)
        groups.setdefault(json.dumps([host.role, *settings, schedulable], sort_keys=True), []).append(host)
    described = [json.loads(text) for text in groups]
    of_nodes = [fields for role, fields, *_ in described if role != "etcd"]
    shared = {key: value for key, value in of_nodes[0].items() if all(each.get(key) == value for each in of_nodes)}
    for field, value in shared.items():
        draft.carry(f"kubelet {field}", ("kubernetes", "kubelet", field), value)
    pools = draft.cluster["pools"] = {}
    for (role, fields, drop_in, schedulable), hosts in zip(described, groups.values(), strict=True):
        earlier = sum(pool["role"] == role for pool in pools.values())
        name, keys = POOLS[role] + f"-{earlier + 1}" * bool(earlier), _keys(hosts)
        pools[name] = {"role": role, **({"schedulable": True} if schedulable else {})}
        pools[name]["hosts"] = {key: _host(host, draft.cluster["ssh"]) for key, host in keys.items()}
        for field in sorted(fields.keys() - shared.keys()):
            draft.carry(f"kubelet {field}", ("pools", name, "kubelet", field), fields[field])
        if drop_in:
            draft.carry("containerd's settings", ("pools", name, "containerd", "adopted"), drop_in)
        for key, host in ((key, host) for key, host in keys.items() if host.node):
            for kind, given in (("labels", kubelets.labels(host, draft)), ("taints", kubelets.taints(host))):
                if given:
                    draft.carry(f"the {kind} of {host.name}", ("pools", name, f"node_{kind}", key), given)


def _keys(hosts: list[Host]) -> dict[str, Host]:
    short = {re.sub(r"\..*", "", host.name): host for host in hosts}
    return short if len(short) == len(hosts) else {host.name.replace(".", "-"): host for host in hosts}


def _host(host: Host, ssh: Mapping[str, Any]) -> dict[str, Any]:
    target = host.target
    given: dict[str, Any] = {"user": target["user"], "port": target["port"]}
    own = {key: value for key, value in given.items() if key not in target.get("unset", ()) and value != ssh.get(key)}
    inside = {"internal_address": host.address} if host.address != target["host"] else {}
    return {"address": target["host"], **inside, **own, "node_name": host.name}
