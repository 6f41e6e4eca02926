"""Makes a machine a Ready node, or brings a node to its staged files."""

import contextlib
from typing import Any

from kubewright.backends.local.slots import slot_to_start
from kubewright.remote import api as kubernetes
from kubewright.remote import cloud_taint, inventory, nodes, roster
from kubewright.remote.api import Api, until
from kubewright.remote.rollout import Rollout
from kubewright.remote.shell import Shell

NETWORK_SECONDS = 600


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    target = arguments["target"]
    controllers = roster.controllers(arguments["owner"])
    with Shell(target, secrets) as shell, kubernetes.connect(controllers, secrets, target["name"]) as api:
        join(shell.connect(), api, arguments)


def join(shell: Shell, api: Api, arguments: dict[str, Any]) -> None:
    name = shell.name
    request = {"group": "node", "digests": arguments["digests"]}
    plan = shell.agent("plan", arguments=request)
    nodes.enter_in_inventory(api, name, arguments["addresses"], arguments["mark"])
    inventory.grant(api, name)
    if not plan["needs_token"]:
        inventory.record_credential(api, shell)
    nodes.describe(api, name, arguments["labels"], arguments["taints"], arguments.get("provider_id"))
    if not plan["first"] and _needs_drain(api, name, arguments["version"]):
        nodes.drain(api, name, arguments["drain_seconds"])
    try:
        with (
            slot_to_start(arguments["owner"]),
            nodes.token_for(api, name) if plan["needs_token"] else contextlib.nullcontext("") as token,
        ):
            shell.agent("activate", arguments={**request, "token": token})
        if plan["needs_token"]:
            inventory.record_credential(api, shell)
        unconnected = nodes.awaits_network(api, arguments)
        if "network" in arguments and not unconnected:
            _await_network(api, name)
        nodes.await_ready(api, name, arguments["version"], unconnected)
        if "provider_id" in arguments:
            cloud_taint.await_newcomer(api, name)
    finally:
        nodes.uncordon(api, name)


def _await_network(api: Api, name: str) -> None:
    """Another's network has images to pull first. One that cannot is named at once."""
    rollout = Rollout(api, name, list)

    def connected() -> bool:
        if nodes.is_ready(api.get(nodes.node_path(name))):
            return True
        # Until then only pods on the host's network run, such as an operator on another node.
        pods = api.get("/api/v1/pods?fieldSelector=spec.hostNetwork%3Dtrue")["items"]
        own = [pod for pod in pods if pod["spec"].get("nodeName") == name]
        rollout.check({**pod, "kind": "Pod"} for pod in own or pods if not nodes.is_ready(pod))
        return False

    until(NETWORK_SECONDS, connected)


def _needs_drain(api: Api, name: str, version: str) -> bool:
    """A kubelet may be restarted under its pods, but not into another minor version."""
    node = api.get(nodes.node_path(name))
    running = node["status"]["nodeInfo"]["kubeletVersion"].removeprefix("v")
    return nodes.is_ready(node) and running.split(".")[:2] != version.split(".")[:2] and nodes.has_company(api)
