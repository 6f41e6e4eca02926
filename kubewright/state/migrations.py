"""Reads what earlier releases stored as today's records. No other code knows their spellings.

A run that failed leaves some records old and some new, so each function leaves a new one as it is.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any

from kubewright.base import private_keys
from kubewright.base.layout import FILES_HEADING
from kubewright.state.stored import Stored

#: The release of Kubernetes that a file with none had, before the state recorded it.
DEFAULT_VERSION = "1.34.3"
#: By old name. `dns` has another parent.
RESOURCES = {
    "founding": "etcd-bootstrap",
    "proof": "smoke-test",
    "cloud-made": "cluster-resources",
    "identity-file": "login",
    "dns": "dns",
}
#: Pulumi runs a delete step by the command that it has stored.
STEPS = {
    "forget": "login.delete",
    "uninstall": "existing_host.delete",
    "cloud_made": "cloud.delete_cluster_resources",
    "blockers": "cloud.refuse_blockers",
    "sweep": "cloud.sweep",
    **{
        f"{name}_delete": f"{name}.delete"
        for name in ("local_machine", "local_site", "chart", "objects", "manifests", "cloud_config")
    },
}
KEYS = {
    "owner": "cluster_id",
    "founding": "cluster_token",
    "token": "cluster_token",
    "founders": "initial_members",
    "mark": "disk_id",
    "lasting": "immutable",
}
#: Under the project's `.kubewright`. The second may hold the keys of charts that left the cluster file.
FOLDERS = ("rosters", "addons")
#: In earlier clusters and their snapshots, this gave every kubelet's certificate the rights of kube-proxy.
GROUP_BINDING = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/kubewright:node-proxier"
#: What a host had where the cluster file named none. It keeps them.
EARLIER_DEFAULTS = {"user": "root", "port": 22}
#: A resource and its record. 1ff6d84 knows no format, but its guard against downgrades reads this and refuses to run.
RELEASE_GUARD = (
    "state/format/control-plane",
    {"version": "1.999.0 (a newer kubewright has migrated this stack, so upgrade kubewright)"},
)


def record(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A step's arguments or its result."""
    new = {KEYS.get(key, key): value for key, value in stored.items()}
    if "founders" in stored:
        new["initial_members"] = {name: record(member) for name, member in stored["founders"].items()}
        if "settings" in stored:
            new["settings"] = {"network.plugin": "builtin", **stored["settings"]}
    if isinstance(stored.get("etcd"), Mapping):
        new["etcd"] = record(stored["etcd"])
    if isinstance(stored.get("policy"), bool):
        new["policy"] = "left-to-add-on" if stored["policy"] else "ignored"
    return new


def secrets(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"login": stored.get("lasting", stored)} if "key" in stored or "lasting" in stored else stored


def aliases(stored: Mapping[str, Stored]) -> dict[str, str]:
    """By today's name: the URN that the state has."""
    found = {new: stored[old].urn for old, new in RESOURCES.items() if old in stored}
    return {name: urn for name, urn in found.items() if name != "dns" or "kubewright:index:Proof" in urn}


def first_host_key(node: str, held: Mapping[str, Stored]) -> str | None:
    """It was a resource, and is now derived."""
    key = held.get(f"{node}/first-host-key")
    return key.outputs["publicKeyOpenssh"].strip() if key else None


def migrate(stored: Mapping[str, Stored]) -> dict[str, Stored]:
    held = {RESOURCES.get(name, name): each for name, each in stored.items()}
    for name, each in list(held.items()):
        if not each.is_step:
            continue
        node, _, kind = name.rpartition("/")
        each.arguments, each.secrets = record(each.arguments), secrets(each.secrets)
        if kind == "contact" and "needs" in each.arguments:
            _split_contact(node, each, held)
        if kind == "etcd" and "digests" in each.arguments and (install := held.get(f"{node}/install")):
            each.arguments.setdefault("version", install.arguments["artifacts"]["etcd"])
    if (sweep := held.get("sweep/balancer")) and (settings := held.get("settings")):
        sweep.arguments.setdefault("octavia", (settings.arguments.get("openstack") or {}).get("octavia"))
    return held


def _split_contact(node: str, contact: Stored, held: dict[str, Stored]) -> None:
    """Each node had its own copy of what its pool now shares, and the login."""
    old, install = contact.arguments, held.get(f"{node}/install")
    contact.result = record(contact.result)
    contact.arguments = {**old, "address": old["needs"]["address"], "setup": f"{node}/setup", "binaries": ""}
    site = held["site"].arguments["name"] if "site" in held else None
    held[f"{node}/setup"] = Stored.of_step(
        {**old, **old["needs"], "binaries": install and install.arguments, "site": site}
    )
    login = held.setdefault("login", Stored.of_step({}))
    login.secrets = login.secrets or contact.secrets


#: Nodes have most files in common.
_line_of = functools.cache(private_keys.line_of)


def has_key_in_clear(step: Stored) -> bool:
    """In its public files or its arguments."""
    if step.stdin and step.stdin.startswith(FILES_HEADING):
        groups = json.loads(step.stdin.removeprefix(FILES_HEADING))["groups"].values()
        texts = (file.get("data") or "\n".join(file.get("lines", ())) for g in groups for file in g["files"].values())
        return any(map(_line_of, texts))
    return bool(step.arguments_text) and any(private_keys.within(step.arguments))
