"""The kubelet's checkpoints of CPUs and memory. It does not start with one that it wrote under other settings."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from kubewright.base.workspace import digest
from kubewright.lifecycle import restarts
from kubewright.render.files import Payload
from kubewright.render.node import KUBELET_CONFIG
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node
from kubewright.state.prior import PriorState

#: A pool's workers share one payload.
_parse = functools.lru_cache(maxsize=16)(Payload.parse)


def wanted(spec: Spec, node: Node) -> dict[str, str]:
    return _digests(spec.kubelet_of(spec.pools[node.pool]))


def stale(spec: Spec, prior: PriorState, node: Node) -> list[str]:
    """Those that a node which keeps its machine must do without."""
    state, today = prior.nodes[node.name], wanted(spec, node)
    if not state.join:
        return []
    text = state.staged.get("files")
    if text and (pool := _parse(text).pool):
        text = prior.pool_files.get(pool)
    config = text and _parse(text).files("node").get(KUBELET_CONFIG)
    ran = [_digests(json.loads("\n".join(config["lines"])))] if config else []
    # After a run that did not finish, the node may have either.
    if not ran or restarts.rounds(state)["node"] != int(state.join.digests["round"]):
        ran.append(state.join.checkpoints)
    return sorted({file for each in ran for file in (*each, *today) if each.get(file) != today.get(file)})


def _digests(kubelet: Mapping[str, Any]) -> dict[str, str]:
    """By checkpoint file, of the settings that it depends on. The default policies depend on none."""
    found: dict[str, list[object]] = {}
    if (policy := kubelet.get("cpuManagerPolicy") or "none") != "none":
        amounts = [kubelet.get(key, {}).get("cpu") for key in ("kubeReserved", "systemReserved")]
        options = kubelet.get("cpuManagerPolicyOptions", {})
        found["cpu_manager_state"] = [policy, options, kubelet.get("reservedSystemCPUs") or amounts]
    if (policy := kubelet.get("memoryManagerPolicy") or "None") != "None":
        found["memory_manager_state"] = [policy, kubelet.get("reservedMemory")]
    return {file: digest(json.dumps(settings, sort_keys=True).encode()) for file, settings in found.items()}
