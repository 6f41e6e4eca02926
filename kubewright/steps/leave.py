"""Takes a node out of the cluster before its machine goes, whether that is alive or dead."""

import contextlib
from typing import Any

from kubewright import snapshot
from kubewright.errors import Failure
from kubewright.remote import api as kubernetes
from kubewright.remote import members, nodes, roster
from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    name, serving = arguments["target"]["name"], roster.serving(arguments["owner"])
    others = [entry for entry in roster.entries(arguments["owner"]) if entry["target"]["name"] != name]
    controllers = [entry["target"] for entry in others if entry["role"] == "control-plane"]
    survivors = [entry["target"] for entry in others if entry["runs_etcd"] and arguments["runs_etcd"]]

    def leave_etcd(only_check: bool = False) -> None:
        member = {"name": name, "address": arguments["address"], "only_check": only_check}
        with members.answering(survivors, secrets, "etcd-leave", arguments=member):
            if not only_check:
                _retire(arguments, secrets, "etcd")

    if not serving:  # Half built or being restored: no Node to remove, and perhaps no etcd either.
        if survivors and not snapshot.ordered():
            with contextlib.suppress(Failure):
                leave_etcd()
        return
    if survivors:
        leave_etcd(only_check=True)  # While a refusal still costs nothing.
    if arguments["role"] != "etcd" and controllers:
        with kubernetes.connect(controllers, secrets, name) as api:
            _leave_kubernetes(api, arguments, secrets)
    if survivors:
        leave_etcd()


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


def _retire(arguments: dict[str, Any], secrets: dict[str, Any], *groups: str) -> None:
    with (
        contextlib.suppress(Failure),
        Shell(arguments["target"], secrets) as shell,
    ):  # A dead machine leaves all the same.
        shell.connect(patience=0).agent("retire", *groups)
