"""Before a destroy deletes anything, saves a snapshot and the encrypted state on the operator's machine."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.remote import snapshots
from kubewright.remote.shell import Shell
from kubewright.state import export
from kubewright.state.export import Export
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context

#: The steps, in the order in which `up` makes them. A half-built stack has only the first ones.
STEPS = ("last-backup/keys", "last-backup/data", "last-backup")
#: Apart from `manual`, so that it prunes none of those.
OCCASION = "last"
#: Set by a user who gives the backup up.
SKIP = "KUBEWRIGHT_SKIP_BACKUP"
#: A destroy that is taken up again later than this saves again.
SAME_DESTROY_SECONDS = 24 * 3600


class Args(OfCluster):
    step: str
    name: str
    stack: str


def run(args: Args, context: Context) -> None:
    for line in _save(args.step, args.cluster_id, args.name, args.stack, context.login):
        notice(line)


def _save(step: str, cluster_id: str, name: str, stack: str, login: Login) -> Iterator[str]:
    """Yields what to tell the user. It does without a snapshot only if the cluster is dead or half built."""
    if os.environ.get(SKIP, "") not in ("", "0"):
        return
    folder = export.last_backups() / f"{name}-{cluster_id}"
    file = folder / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()) / "last.db"
    try:
        state = Export.holding(cluster_id, stack)
        if step != STEPS[-1] and _saved_already(folder, cluster_id, step, state):
            return
        for each in (folder.parent, folder, file.parent):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.write(export.beside(file), cluster_id)
    except (Failure, OSError) as failure:
        raise _stop(f"the state with {name}'s CAs and keys", folder, failure) from None
    members = [each["target"] for each in state.of_cluster(cluster_id).endpoints if each["etcd"]]
    try:
        said = [*_save_snapshot(members, login, file, cluster_id), *_save_history(members, login, file.parent)]
    except (Failure, OSError) as failure:
        shutil.rmtree(file.parent, ignore_errors=True)  # Or the next attempt would take it for done.
        raise _stop(f"{name}'s snapshots", folder, failure) from None
    yield f"Saved {name}'s encrypted state to {export.beside(file)}"
    yield from said


def _stop(what: str, folder: Path, failure: Exception) -> Failure:
    return Failure(
        f"The destroy stops, as {what} cannot be saved under {folder}: {failure}\n"
        f"Fix that and run it again, or set {SKIP}=1 to destroy the cluster with no backup."
    )


def _save_snapshot(members: Sequence[Target], login: Login, file: Path, cluster_id: str) -> list[str]:
    try:
        taken = snapshots.take(members, login, file, cluster_id, OCCASION)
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


def _saved_already(folder: Path, cluster_id: str, step: str, state: Export) -> bool:
    """Whether a step that was deleted before this one has saved the state, which then holds this very resource."""
    own = state.of_cluster(cluster_id).last_backups.get(step)
    for file in folder.glob(f"*/*{export.SUFFIX}"):
        with suppress(Failure, KeyError):
            recent = time.time() - file.stat().st_mtime < SAME_DESTROY_SECONDS
            if own and recent and Export.read(file).of_cluster(cluster_id).last_backups.get(step) == own:
                return True
    return False


def _save_history(members: Sequence[Target], login: Login, folder: Path) -> Iterator[str]:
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


def save_where_no_step_does(stack: str) -> None:
    """For a stack that an earlier release made."""
    state = Export.in_clear(stack)
    for cluster_id, component in state.clusters.items():
        if not ((prior := state.prior(component)).expires or prior.last_backups or prior.published):
            for line in _save(STEPS[-1], cluster_id, prior.name or component, stack, prior.login):
                notice(line)
