"""Fetching a backup, and building the control plane anew from one."""

import contextlib
import json
import os
import secrets
import subprocess
import time
from pathlib import Path

from kubewright.base import snapshot
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.live import saved_state
from kubewright.live.saved_state import State
from kubewright.live.stack import LiveCluster
from kubewright.remote import snapshots
from kubewright.state.memory import Memory

#: More revisions than any cluster makes in a second.
REVISIONS_A_SECOND = 10_000


def fetch(cluster: LiveCluster, file: Path) -> snapshots.Taken:
    """Writes a snapshot to `file`, and the encrypted state beside it."""
    members = [cluster.targets[node] for node in cluster.etcd_members]
    try:
        taken = snapshots.take(members, cluster.login(next(iter(cluster.targets))), file, cluster.id)
        # Afterwards, so that it holds every key that the snapshot needs.
        State.of_stack(cluster.stack).write(saved_state.beside(file), cluster.id)
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}; choose another place") from None
    return taken


def check_keys(file: Path, content: snapshot.Content, memory: Memory, any_key: bool) -> None:
    if not content.keys:
        return
    needed = max(content.keys)
    if (key := memory.outputs(f"encryption-{needed}")) is None:
        raise Failure(
            f"{file} needs generation {needed} of the encryption key, which the state lacks; "
            "restore it into an empty stack, with a state that was saved after that rotation"
        )
    if _saved_key(file, memory.cluster_id, needed) not in (None, key["publicKeyPem"]):
        raise Failure(
            f"{file} needs another key of generation {needed} than this stack has, which was built again from an "
            "earlier backup; destroy it, and restore again"
        )
    present = int((memory.arguments("reencrypt") or {"key": "key1"})["key"].removeprefix("key"))
    if needed < present and not any_key:
        raise Failure(
            f"{file} is from before the encryption key was rotated; set `rotation.encryption_key` to "
            f"{{generation: {needed}}} in the cluster file, and restore with --earlier-key"
        )


def _saved_key(file: Path, cluster_id: str | None, generation: int) -> str | None:
    """The public half of that encryption key, if a state beside the snapshot has it."""
    with contextlib.suppress(Failure, KeyError):
        memory = State.read(saved_state.beside(file)).memory(cluster_id or "")
        return str(memory.resources[f"encryption-{generation}"]["outputs"]["publicKeyPem"])
    return None


def restore(stack: str | None, memory: Memory, file: Path, content: snapshot.Content, ask: bool) -> int:
    """With `ask`, Pulumi shows its preview and asks. Returns its status."""
    assert memory.cluster_id
    order = snapshot.Order(
        file=str(file.resolve()),
        sha256=file_digest(file),
        owner=memory.cluster_id,
        key=max(content.keys, default=None),
        token=f"{memory.cluster_id}-{secrets.token_hex(4)}",
        # By the clock, so that a second restore of one snapshot lands past all that followed the first.
        revision_bump=str(int(time.time()) * REVISIONS_A_SECOND),
    )
    in_cloud = any(held["type"].startswith("openstack:") for held in memory.resources.values())
    command = pulumi_command(
        stack, "up", *([] if ask else ["--yes", "--skip-preview"]), *(["--refresh"] if in_cloud else [])
    )
    return subprocess.call(command, env=os.environ | {snapshot.ORDER: json.dumps(order)})
