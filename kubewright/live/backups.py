"""Fetching a snapshot, and building the control plane anew from one."""

import json
import os
import secrets
import subprocess
import time
from pathlib import Path

from kubewright import snapshot
from kubewright.artifacts.cache import file_digest, replacing
from kubewright.errors import Failure
from kubewright.live.stack import LiveCluster, pulumi_command
from kubewright.remote import members

#: More revisions than any cluster makes in a second.
REVISIONS_A_SECOND = 10_000


def fetch(cluster: LiveCluster, file: Path) -> str:
    """Returns the member that took it."""
    nodes = cluster.etcd_members
    login = cluster.login(next(iter(cluster.targets)))
    with members.answering([cluster.targets[node] for node in nodes], login, "backup", "manual") as (shell, path):
        if path is None:
            raise Failure(f"etcd has not started on {shell.name}; finish the stack with `pulumi up`")
        with replacing(file) as draft:
            draft.touch(mode=0o600)
            shell.download(path, draft)
            snapshot.check(draft, cluster.id)
        return shell.name


def check(cluster: LiveCluster, file: Path, any_key: bool) -> None:
    used = snapshot.check(file, cluster.id)
    present = int((cluster.memory.arguments("reencrypt") or {"key": "key1"})["key"].removeprefix("key"))
    if used and present not in used and not any_key:
        raise Failure(
            f"{file} is from before the encryption key was rotated; set `rotation.encryption_key` to "
            f"{{generation: {max(used)}}} in the cluster file, and restore with --earlier-key"
        )


def restore(cluster: LiveCluster, file: Path, ask: bool) -> int:
    """With `ask`, Pulumi shows its preview and asks. Returns its status."""
    order = snapshot.Order(
        file=str(file.resolve()),
        sha256=file_digest(file),
        token=f"{cluster.id}-{secrets.token_hex(4)}",
        # By the clock, so that a second restore of one snapshot lands past all that followed the first.
        revision_bump=str(int(time.time()) * REVISIONS_A_SECOND),
    )
    in_cloud = cluster.arguments("founding")["settings"]["the back end"] == "openstack"
    command = pulumi_command(
        cluster.stack, "up", *([] if ask else ["--yes", "--skip-preview"]), *(["--refresh"] if in_cloud else [])
    )
    return subprocess.call(command, env=os.environ | {snapshot.ORDER: json.dumps(order)})
