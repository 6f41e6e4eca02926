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
from kubewright.live.stack import LiveCluster
from kubewright.remote import snapshots
from kubewright.state import adoption, export
from kubewright.state.export import Export
from kubewright.state.prior import PriorState

#: More revisions than any cluster makes in a second.
REVISIONS_A_SECOND = 10_000


def fetch(cluster: LiveCluster, file: Path) -> snapshots.Taken:
    """Writes a snapshot to `file`, and the encrypted state beside it."""
    taken = snapshots.take(cluster.etcd_members, cluster.login, file, cluster.id)
    # Afterwards, so that it holds every key that the snapshot needs.
    Export.of_stack(cluster.stack).write(export.beside(file), cluster.id)
    return taken


def _needed_key(content: snapshot.Content, prior: PriorState) -> int | None:
    """What an adopted cluster came with has no number in the snapshot, and may be no encryption at all."""
    return max(content.keys, default=adoption.GENERATION if prior.imported else None)


def check_keys(file: Path, content: snapshot.Content, prior: PriorState, any_key: bool) -> None:
    if not (needed := _needed_key(content, prior)):
        return
    key, is_imported = prior.tls.get(f"encryption-{needed}"), prior.imported and needed == adoption.GENERATION
    if key is None and not is_imported:
        raise Failure(
            f"{file} needs generation {needed} of the encryption key, which the state lacks; "
            "restore it into an empty stack, with a state that was saved after that rotation"
        )
    if key and _saved_key(file, prior.cluster_id, needed) not in (None, key["publicKeyPem"]):
        raise Failure(
            f"{file} needs another key of generation {needed} than this stack has, which was built again from an "
            "earlier backup; destroy it, and restore again"
        )
    if needed < prior.encrypted_with and not any_key:
        raise Failure(
            f"{file} is from before the encryption key was rotated; set `rotation.encryption_key` to "
            f"{{generation: {needed}}} in the cluster file, and restore with --earlier-key"
        )


def _saved_key(file: Path, cluster_id: str | None, generation: int) -> str | None:
    """The public half of that encryption key, if a state beside the snapshot has it."""
    with contextlib.suppress(Failure, KeyError):
        saved = Export.read(export.beside(file)).of_cluster(cluster_id or "")
        return str(saved.tls[f"encryption-{generation}"]["publicKeyPem"])
    return None


def restore(stack: str | None, prior: PriorState, file: Path, content: snapshot.Content, ask: bool) -> int:
    """With `ask`, Pulumi shows its preview and asks. Returns its status."""
    assert prior.cluster_id
    order = snapshot.Order(
        file=str(file.resolve()),
        sha256=file_digest(file),
        cluster_id=prior.cluster_id,
        key=_needed_key(content, prior),
        cluster_token=f"{prior.cluster_id}-{secrets.token_hex(4)}",
        # By the clock, so that a second restore of one snapshot lands past all that followed the first.
        revision_bump=str(int(time.time()) * REVISIONS_A_SECOND),
    )
    command = pulumi_command(
        stack, "up", *([] if ask else ["--yes", "--skip-preview"]), *(["--refresh"] if prior.cloud_ids else [])
    )
    return subprocess.call(command, env=os.environ | {snapshot.ORDER: json.dumps(order)})
