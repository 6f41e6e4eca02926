"""The phases of an update, for the program's last line and for the progress of `kubewright up`."""

#: By the last part of a resource's name.
PHASES = {
    **dict.fromkeys(("site", "machine", "server"), "machines"),
    "contact": "first contact",
    **dict.fromkeys(("files", "keys"), "configuration"),
    **dict.fromkeys(("etcd-bootstrap", "etcd"), "etcd"),
    **dict.fromkeys(("control-plane", "rbac"), "control plane"),
    "join": "nodes",
    "dns": "DNS",
    "smoke-test": "smoke test",
}
#: Starts the line with the time at which each was done.
DONE_AFTER = "Done after: "


def phase_of(name: str, kind: str) -> str | None:
    """By a resource's name and type. A security group, a user's chart or the last backup may be named like a step."""
    match name.split("/"):
        case [*_, "pool", _, "files"]:
            return PHASES["files"]
        case [*_, "addon" | "last-backup", _]:
            return None
        case [*_, last] if kind.startswith(("command:", "openstack:compute/instance")):
            return PHASES.get(last)
    return None
