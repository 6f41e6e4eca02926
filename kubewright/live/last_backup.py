"""What a destroy saves before it deletes anything."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubewright.errors import Failure
from kubewright.live import saved_state
from kubewright.live.saved_state import State
from kubewright.live.stack import LiveCluster
from kubewright.memory import ARGUMENTS
from kubewright.remote import snapshots
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target

#: The steps, in the order in which `up` makes them. A half-built stack has only the first ones.
STEPS = ("last-backup/keys", "last-backup/data", "last-backup")
#: Apart from `manual`, so that it prunes none of those.
OCCASION = "last"
#: Set by a user who gives the backup up.
SKIP = "KUBEWRIGHT_SKIP_BACKUP"
#: A destroy that is taken up again later than this saves again.
SAME_DESTROY_SECONDS = 24 * 3600


def save(step: str, owner: str, name: str, stack: str, login: Mapping[str, Any]) -> Iterator[str]:
    """Yields what to tell the user. It can do without a snapshot, but not without the state."""
    if os.environ.get(SKIP, "") not in ("", "0"):
        return
    folder = saved_state.last_backups() / f"{name}-{owner}"
    file = folder / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()) / "last.db"
    try:
        state = State.holding(owner, stack)
        if step != STEPS[-1] and _saved_already(folder, owner, step, state):
            return
        for each in (folder.parent, folder, file.parent):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.write(saved_state.beside(file), owner)
    except (Failure, OSError) as failure:
        raise Failure(
            f"The destroy stops, as the state with {name}'s CAs and keys cannot be saved under {folder}: {failure}\n"
            f"Fix that and run it again, or set {SKIP}=1 to destroy the cluster with no backup."
        ) from None
    yield f"Saved {name}'s encrypted state to {saved_state.beside(file)}"
    members = [leave["target"] for leave in state.memory(owner).steps("leave").values() if leave["runs_etcd"]]
    try:
        taken = snapshots.take(members, login, file, owner, OCCASION)
    except (Failure, OSError) as failure:
        yield f"No last snapshot was saved: {failure}"
    else:
        yield from taken.warnings
        yield f"Saved a last snapshot to {file}"
        yield "With the stack's passphrase, `kubewright restore` builds the cluster again from that file."
        members.sort(key=lambda member: member["name"] != taken.node)
    yield from _save_history(members, login, file.parent)


def _saved_already(folder: Path, owner: str, step: str, state: State) -> bool:
    """Whether a step that was deleted before this one has saved the state, which then holds this very resource."""
    own = state.memory(owner).resources.get(step)
    for file in folder.glob(f"*/*{saved_state.SUFFIX}"):
        with suppress(Failure):
            recent = time.time() - file.stat().st_mtime < SAME_DESTROY_SECONDS
            if own and recent and State.read(file).resources.get(own["urn"], {}).get("id") == own["id"]:
                return True
    return False


def _save_history(members: Sequence[Target], login: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """The stored snapshots go with the machines, and existing hosts are wiped. One member's cover the same time."""
    for member in members:
        with Shell(member, login) as shell:
            try:
                held = snapshots.stored(shell.connect(patience=0)).sizes
            except Failure:
                continue
            paths = [path for path in held if not path.startswith(f"{OCCASION}-")]
            try:
                count = sum(snapshots.download(shell, path, folder / shell.name / path) for path in paths)
            except (Failure, OSError) as failure:
                yield f"Not all of {shell.name}'s stored snapshots were saved: {failure}"
                continue
        if count:
            yield f"Saved the snapshots that {shell.name} had stored to {folder / shell.name}"
            return


def save_where_no_step_does(stack: str, through: Sequence[str]) -> None:
    """For a stack that an earlier release made. `through` goes before a command that must reach it."""
    state = State.of_stack(stack)
    for owner, component in state.clusters.items():
        memory = state.memory(owner)
        if (memory.arguments("lifetime") or {}).get("ttl_seconds") or set(STEPS) & set(memory.resources):
            continue
        name, login = component, {}
        if memory.steps("contact"):
            cluster = LiveCluster(stack, component)
            name, login = cluster.name, cluster.login(next(iter(cluster.targets)))
        arguments = {"step": STEPS[-1], "owner": owner, "name": name, "stack": stack}
        command = [*through, sys.executable, "-P", "-m", "kubewright.steps", "last_backup"]
        environment = os.environ | {ARGUMENTS: json.dumps(arguments)}
        if subprocess.run(command, input=json.dumps(login), text=True, env=environment).returncode:
            raise Failure("Nothing was destroyed.")
