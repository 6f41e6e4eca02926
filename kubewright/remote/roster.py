"""How to reach the cluster's other nodes, for a step that needs any one controller or etcd member.

The program writes it during `up`. As an input it would tie every worker's steps to every controller.
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any, TypedDict

from kubewright.base.errors import Failure
from kubewright.remote.ssh_config import Target


class Entry(TypedDict):
    target: Target
    address: str
    role: str
    runs_etcd: bool


class NodeLimits(TypedDict):
    pool: str
    max_unavailable: int
    drain_seconds: int


class Limits(TypedDict):
    """What the cluster file of the last `up` asks of a removal."""

    #: Every one of them must vote before any member leaves.
    etcd_members: list[str]
    #: Of the nodes that the state has.
    nodes: dict[str, NodeLimits]
    #: The nodes of the cluster file.
    listed: list[str]


def _folder(cluster_id: str) -> Path:
    return Path(".kubewright") / "rosters" / cluster_id


def clear(cluster_id: str) -> None:
    shutil.rmtree(_folder(cluster_id), ignore_errors=True)


def _write(cluster_id: str, name: str, content: Any) -> None:
    folder = _folder(cluster_id)
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{os.getpid()}"
    partial.write_text(json.dumps(content))
    partial.replace(folder / name)


def _missing(cluster_id: str) -> Failure:
    return Failure(
        f"{_folder(cluster_id)} is missing or incomplete, so this step cannot find the controllers and did nothing; "
        "run a plain `pulumi up`, which writes it"
    )


def enter(cluster_id: str, entry: Entry) -> None:
    _write(cluster_id, f"{entry['target']['name']}.json", entry)


def set_limits(cluster_id: str, limits: Limits) -> None:
    _write(cluster_id, "limits", limits)


def limits(cluster_id: str) -> Limits:
    try:
        found: Limits = json.loads((_folder(cluster_id) / "limits").read_text())
    except FileNotFoundError:
        raise _missing(cluster_id) from None
    return found


def mark_serving(cluster_id: str) -> None:
    _folder(cluster_id).mkdir(parents=True, exist_ok=True)
    (_folder(cluster_id) / "serving").touch()


def serving(cluster_id: str) -> bool:
    """Whether the cluster has had an API since it was built or restored."""
    return (_folder(cluster_id) / "serving").exists()


def entries(cluster_id: str) -> list[Entry]:
    return [json.loads(file.read_text()) for file in sorted(_folder(cluster_id).glob("*.json"))]


def controllers(cluster_id: str) -> list[Target]:
    if found := [entry["target"] for entry in entries(cluster_id) if entry["role"] == "control-plane"]:
        return found
    raise _missing(cluster_id)


def etcd_members(cluster_id: str) -> list[Target]:
    if found := [entry["target"] for entry in entries(cluster_id) if entry["runs_etcd"]]:
        return found
    raise _missing(cluster_id)
