"""Takes a snapshot before an upgrade changes anything."""

from typing import Any

from kubewright.base import snapshot
from kubewright.remote import members, roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, Any] | None:
    if snapshot.ordered_for(arguments["owner"]):
        return None
    with members.answering(roster.etcd_members(arguments["owner"]), secrets, "backup", "upgrade") as (shell, file):
        return {"node": shell.name, "file": file}
