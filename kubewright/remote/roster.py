"""How to reach the cluster's other nodes, for a step that needs any one controller or etcd member.

The program writes it during `up`. As an input it would tie every worker's steps to every controller.
"""

import json
import os
import shutil
from pathlib import Path
from typing import TypedDict

from kubewright.remote.ssh_config import Target


class Entry(TypedDict):
    target: Target
    address: str
    role: str
    runs_etcd: bool


def _folder(cluster_id: str) -> Path:
    return Path(".kubewright") / "rosters" / cluster_id


def clear(cluster_id: str) -> None:
    shutil.rmtree(_folder(cluster_id), ignore_errors=True)


def enter(cluster_id: str, entry: Entry) -> None:
    folder = _folder(cluster_id)
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{os.getpid()}"
    partial.write_text(json.dumps(entry))
    partial.replace(folder / f"{entry['target']['name']}.json")


def mark_serving(cluster_id: str) -> None:
    _folder(cluster_id).mkdir(parents=True, exist_ok=True)
    (_folder(cluster_id) / "serving").touch()


def serving(cluster_id: str) -> bool:
    """Whether the cluster had an API before this run, and is not being restored."""
    return (_folder(cluster_id) / "serving").exists()


def entries(cluster_id: str) -> list[Entry]:
    return [json.loads(file.read_text()) for file in sorted(_folder(cluster_id).glob("*.json"))]


def controllers(cluster_id: str) -> list[Target]:
    return [entry["target"] for entry in entries(cluster_id) if entry["role"] == "control-plane"]


def etcd_members(cluster_id: str) -> list[Target]:
    return [entry["target"] for entry in entries(cluster_id) if entry["runs_etcd"]]
