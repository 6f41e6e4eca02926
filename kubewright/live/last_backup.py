"""What a destroy saves before it deletes anything."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import saved_state
from kubewright.live.saved_state import State
from kubewright.live.stack import LiveCluster
from kubewright.remote import snapshots
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target
from kubewright.state.memory import ARGUMENTS

#: The steps, in the order in which `up` makes them. A half-built stack has only the first ones.
STEPS = ("last-backup/keys", "last-backup/data", "last-backup")
#: Apart from `manual`, so that it prunes none of those.
OCCASION = "last"
#: Set by a user who gives the backup up.
SKIP = "KUBEWRIGHT_SKIP_BACKUP"
#: A destroy that is taken up again later than this saves again.
SAME_DESTROY_SECONDS = 24 * 3600


def save(step: str, owner: str, name: str, stack: str, login: Mapping[str, Any]) -> Iterator[str]:
    """Yields what to tell the user. It does without a snapshot only if the cluster is dead or half built."""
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
        raise _stop(f"the state with {name}'s CAs and keys", folder, failure) from None
    members = [leave["target"] for leave in state.memory(owner).steps("leave").values() if leave["runs_etcd"]]
    try:
        said = [*_save_snapshot(members, login, file, owner), *_save_history(members, login, file.parent)]
    except (Failure, OSError) as failure:
        shutil.rmtree(file.parent, ignore_errors=True)  # Or the next attempt would take it for done.
        raise _stop(f"{name}'s snapshots", folder, failure) from None
    yield f"Saved {name}'s encrypted state to {saved_state.beside(file)}"
    yield from said


def _stop(what: str, folder: Path, failure: Exception) -> Failure:
    return Failure(
        f"The destroy stops, as {what} cannot be saved under {folder}: {failure}\n"
        f"Fix that and run it again, or set {SKIP}=1 to destroy the cluster with no backup."
    )


def _save_snapshot(members: Sequence[Target], login: Mapping[str, Any], file: Path, owner: str) -> list[str]:
    try:
        taken = snapshots.take(members, login, file, owner, OCCASION)
    except Failure as failure:
        dead = isinstance(failure, Diagnosis) and failure.code == "no-etcd-member"
        if dead or isinstance(failure, snapshots.NotStarted):
            return [f"No last snapshot was saved: {failure}"]
        raise
    return [
        *taken.warnings,
        f"Saved a last snapshot to {file}",
        "With the stack's passphrase, `kubewright restore` builds the cluster again from that file.",
    ]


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
    """The stored snapshots go with the machines. A name holds the time, so one file of each name is enough."""
    saved: set[str] = set()
    for member in members:
        with Shell(member, login) as shell:
            try:
                held = snapshots.stored(shell.connect(patience=0)).sizes
            except Failure:
                continue
            before = len(saved)
            for path in held:
                name = PurePosixPath(path).name
                wanted = name not in saved and not path.startswith(f"{OCCASION}-")
                if wanted and snapshots.download(shell, path, folder / shell.name / path):
                    saved.add(name)
        if len(saved) > before:
            yield f"Saved the snapshots that {shell.name} had stored to {folder / shell.name}"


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
