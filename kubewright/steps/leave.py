"""Takes a node out of the cluster before its machine goes, whether that is alive or dead."""

import contextlib
from typing import Any

from kubewright.diagnosis import Diagnosis
from kubewright.errors import Failure
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    name = arguments["target"]["name"]
    others = [entry for entry in roster.entries(arguments["owner"]) if entry["target"]["name"] != name]
    controllers = [entry["target"] for entry in others if entry["role"] == "control-plane"]
    if arguments["role"] != "etcd" and controllers:
        with kubernetes.connect(controllers, secrets, name) as api:
            _leave_kubernetes(api, arguments, secrets)
    members = [entry["target"] for entry in others if entry["runs_etcd"]]
    if arguments["runs_etcd"] and members:
        _leave_etcd(members, arguments, secrets)
        _retire(arguments, secrets, "etcd")


def _leave_kubernetes(api: kubernetes.Api, arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    name = arguments["target"]["name"]
    entry = api.get(nodes.inventory_path(name))
    ours = entry is not None and entry["data"]["mark"] == arguments["mark"]  # Else a successor has the name by now.
    if ours:
        nodes.drain(api, name, arguments["drain_seconds"])
    # Before the Node goes, or its kubelet would make it again.
    _retire(arguments, secrets, "control-plane", "node")
    if ours:
        api.delete(nodes.node_path(name))
        api.delete(nodes.inventory_path(name))


def _leave_etcd(members: list[Any], arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    name = arguments["target"]["name"]
    seen = []
    for member in members:
        try:
            with Shell(member, secrets) as shell:
                shell.connect(patience=0).agent("etcd-leave", arguments={"name": name, "address": arguments["address"]})
                return
        except Failure as failure:
            seen.append(str(failure).splitlines()[0])
    raise Diagnosis(
        name,
        "etcd-leave-failed",
        "no other member could take it out of etcd, so its machine stays",
        fix="run `kubewright doctor`; bring the other members back, then run `pulumi up` again",
        evidence="\n".join(seen),
    )


def _retire(arguments: dict[str, Any], secrets: dict[str, Any], *groups: str) -> None:
    with (
        contextlib.suppress(Failure),
        Shell(arguments["target"], secrets) as shell,
    ):  # A dead machine leaves all the same.
        shell.connect(patience=0).agent("retire", *groups)
