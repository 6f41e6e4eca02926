"""Makes a machine a Ready node, or brings a node to its staged files."""

import contextlib
import json
from collections.abc import Sequence

from kubewright.backends.local.slots import slot_to_start
from kubewright.base.errors import Failure
from kubewright.remote import allocatable, cloud_taint, nodes
from kubewright.remote.api import Api, until
from kubewright.remote.rollout import Rollout
from kubewright.remote.shell import Shell
from kubewright.state.records import Join
from kubewright.steps import inventory
from kubewright.steps.context import Context

NETWORK_SECONDS = 600


def run(args: Join, context: Context) -> None:
    name, shared = args.target["name"], context.payload(args.pool_files) if args.pool_files else None
    with context.shell(args.target) as shell, context.api(name) as api:
        told = context.instructions
        shell.connect()
        if name in (adopted := told.adopted or {}) and "node" not in shell.agent("adoption")["active"]:
            _take_over(shell, api, args, shared, adopted[name])
        else:
            join(shell, api, args, shared, told.upgrades.get(name), told.checkpoints.get(name, ()))


def _take_over(shell: Shell, api: Api, args: Join, pool_files: bytes | None, drain_seconds: int | None) -> None:
    """The drain comes first, since the join's labels end kubeadm's kube-proxy here."""
    if drain_seconds is not None:
        nodes.drain(api, shell.name, drain_seconds)
    try:
        join(shell, api, args, pool_files)
    except Failure:
        if "node" not in shell.agent("adoption")["groups"]:  # kubeadm's kubelet runs, still or again.
            nodes.disown(api, shell.name)
        raise


def join(
    shell: Shell,
    api: Api,
    args: Join,
    pool_files: bytes | None,
    drain_seconds: int | None = None,
    checkpoints: Sequence[str] = (),
) -> None:
    name, request = shell.name, {"group": "node", "digests": args.digests}
    if pool_files:
        shell.agent("stage", "pool", arguments=pool_files)
    plan = shell.agent("plan", arguments=request)
    nodes.enter_in_inventory(api, name, args.addresses, args.disk_id)
    inventory.grant(api, name)
    if not plan["needs_token"]:
        inventory.record_credential(api, shell)
    nodes.describe(api, name, args.addresses[0], args.labels, args.taints, args.provider_id)
    was_ready = nodes.is_ready(node := api.get(nodes.node_path(name)))
    # Pods outlive a kubelet that is not Ready, and would keep the CPUs and memory that its checkpoints gave them.
    if drain_seconds is not None and (was_ready or checkpoints):
        nodes.drain(api, name, drain_seconds)
    try:
        allocatable.refuse_evictions(api, node, json.loads(plan["kubelet"]))
        with (
            slot_to_start(args.cluster_id),
            nodes.token_for(api, name, args.token_groups)
            if plan["needs_token"]
            else contextlib.nullcontext("") as token,
        ):
            change = {"token": token, "was_ready": was_ready, "checkpoints": checkpoints}
            shell.agent("activate", arguments=request | change)
        if plan["needs_token"]:
            inventory.record_credential(api, shell)
        unconnected = nodes.awaits_network(api, args.network)
        if args.network and not unconnected:
            _await_network(api, name)
        nodes.await_ready(api, name, args.version, unconnected)
        if args.provider_id:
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
