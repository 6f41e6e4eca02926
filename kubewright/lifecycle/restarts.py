"""Which units the agent will restart. tests/fixtures/restarts.json holds this and the agent to the same cases."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.base import layout
from kubewright.lifecycle.decision import Staged
from kubewright.render import units
from kubewright.render.files import Payload
from kubewright.render.node import KUBE_PROXY, KUBELET
from kubewright.state.prior import NodeState, PriorState

File = Mapping[str, Any]
Files = Mapping[str, File]


@dataclass
class Restarts:
    certain: set[str] = field(default_factory=set)
    possible: set[str] = field(default_factory=set)
    started: set[str] = field(default_factory=set)
    stopped: set[str] = field(default_factory=set)
    #: By path: each public file that changes, old and new. One that is missing is empty.
    files: dict[str, tuple[File, File]] = field(default_factory=dict)
    #: Whether secret files change, whether the login keys do, and whether a step has yet to succeed.
    keys: bool = False
    access: bool = False
    unfinished: bool = False


def rounds(state: NodeState) -> dict[str, int]:
    """By group: counts the runs that staged files and did not record their activation.

    The node may run them all the same. When the edit is undone, this is all that makes the step run again.
    """
    ahead = _staged_ahead(state)
    return {group: int(digests["round"]) + (group in ahead) for group, digests in state.active.items()}


def _staged_ahead(state: NodeState) -> set[str]:
    staged = {kind: Payload.parse(text).digests for kind, text in state.staged.items()}
    return {
        group
        for group, active in state.active.items()
        if any(digests.get(group, "") != active.get(kind, "") for kind, digests in staged.items())
    }


def half_replaced(state: NodeState) -> bool:
    """It has its new machine, and some of its steps last ran on the one before. So it is out of service."""
    disks = {record.disk_id for record in (state.facts, state.leave, state.join) if record}
    return len(disks) > 1 or state.contacted_id not in (None, state.machine_id)


def of_node(prior: PriorState, state: NodeState, groups: Sequence[str], new: Staged | None) -> Restarts:
    """For a node that keeps its machine. `new` is None if it is not known what the run stages."""
    old = {kind: Payload.parse(text) for kind, text in state.staged.items() if state.contacted_id == state.machine_id}
    found = Restarts(unfinished="files" not in old or half_replaced(state) or not state.active.keys() >= set(groups))
    unsure = _staged_ahead(state)
    if "files" in old and (pool := old["files"].pool):
        if pool in prior.pool_files:
            old["files"] = old["files"].including(Payload.parse(prior.pool_files[pool]))
        else:  # A run recorded the pool's next files, and ended before it staged this node's.
            unsure.add("node")
    if new and "files" in old:
        found.access = old["files"].content["host"]["access"] != new["files"].content["host"]["access"]
        found.files |= _changed(old, new, "files", "host")
    for group in groups:
        before, after = _files(old, group), _files(new or old, group)
        if group not in state.active or "files" not in old:
            found.started |= _units(after)
        elif group in unsure or not new:
            found.possible |= _units(after) | _named([*before.values(), *after.values()])
        else:
            public, secret = (_changed(old, new, kind, group) for kind in ("files", "keys"))
            found.files |= public
            found.keys |= bool(secret)
            # One that only becomes secret, or public, is in both and stays as it is.
            differing = [path for path in public | secret if _differs(old, new, path)]
            found.certain |= _units(after) & _users((before.get(path, {}), after.get(path, {})) for path in differing)
            found.certain |= _named(each.get(path, {}) for each in (before, after) for path in differing)
            found.started |= _units(after) - _units(before)
            found.stopped |= _units(before) - _units(after)
            if group == "node" and layout.SIGNER in public:  # The kubelet starts over, with a token.
                found.certain |= {KUBELET, KUBE_PROXY}
    found.certain -= found.started | found.stopped
    found.possible -= found.certain | found.started | found.stopped
    return found


def _files(staged: Staged, group: str) -> Files:
    return {path: file for payload in staged.values() for path, file in payload.files(group).items()}


def _changed(old: Staged, new: Staged, kind: str, group: str) -> dict[str, tuple[File, File]]:
    """A file that only moves to another group is handed over as it is."""
    before, after = (each.get(kind, Payload({"groups": {}})) for each in (old, new))
    was, becomes = (
        {path: file for name in (*each.content["groups"], group) for path, file in each.files(name).items()}
        for each in (before, after)
    )
    paths = sorted({*before.files(group), *after.files(group)})
    pairs = {path: (was.get(path, {}), becomes.get(path, {})) for path in paths}
    return {path: (one, other) for path, (one, other) in pairs.items() if _on_disk(one) != _on_disk(other)}


def _differs(old: Staged, new: Staged, path: str) -> bool:
    was, becomes = (
        {
            _on_disk(part["files"][path])
            for payload in staged.values()
            for part in payload.content["groups"].values()
            if path in part["files"]
        }
        for staged in (old, new)
    )
    return was != becomes


def _on_disk(file: File) -> tuple[str | None, str | None, bytes]:
    content = base64.b64decode(file["data"]) if "data" in file else "\n".join(file.get("lines", ())).encode()
    return file.get("link"), file.get("mode"), content


def _units(files: Files) -> set[str]:
    """Those whose unit files these are."""
    return {unit for path, file in files.items() for unit in file.get("units", ()) if path == f"{units.FOLDER}/{unit}"}


def _named(files: Iterable[File]) -> set[str]:
    """The host's own units."""
    return {unit for file in files if "owner" not in file for unit in file.get("restart", ())}


def _users(changed: Iterable[tuple[File, File]]) -> set[str]:
    return {unit for old, new in changed for unit in (new or old).get("units", ())}
