"""Writes an update's serial to the controllers and etcd members, unless they know of a later one."""

import contextlib
import json
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from kubewright.base import layout, snapshot
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest, notice
from kubewright.lifecycle import adoption, updates
from kubewright.remote import last_update
from kubewright.remote.last_update import Answers
from kubewright.state.export import Export
from kubewright.state.records import JoinedMachine, LastUpdate, OfCluster, Update, UpdateEnd
from kubewright.steps.context import Context

EFFECT = "the update first asks the cluster whether this state is its newest, which a preview cannot"


class Args(OfCluster):
    name: str
    serial: int
    run: str
    version: str
    rotation: dict[str, int]
    #: The controllers and etcd members.
    targets: list[Target]


class Claim(Args):
    #: False while the cluster is built or restored, when all of them may be gone.
    needs_an_answer: bool


class Confirmation(Args):
    stack: str
    #: The smoke test's, so that the copy of the state also follows a `--replace`.
    of: str


def claim(args: Claim, context: Context) -> None:
    """Before any node changes."""
    own = Update(args.serial, args.run)
    with last_update.asking(args.targets, context.login, args.cluster_id, "inventory") as answers:
        if args.needs_an_answer and not answers.shells:
            raise answers.failures[min(answers.failures)]
        refuse_outdated(args.name, own, answers.records)
        answers.write(_record(args, own, answers))


def confirm(args: Confirmation, context: Context) -> None:
    """After all else."""
    own = Update(args.serial, args.run, finished=True)
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as opened:
        state = pool.submit(lambda: Export.holding(args.cluster_id, args.stack).part_of(args.cluster_id))
        answers = opened.enter_context(last_update.asking(args.targets, context.login, args.cluster_id, "inventory"))
        if not answers.shells:
            raise answers.failures[min(answers.failures)]
        if not snapshot.ordered_for(args.cluster_id):  # A stack that is built again from a backup counts anew.
            refuse_outdated(args.name, own, answers.records)
        _copy_state(state, answers, context.secrets.sealing_key)
        answers.write(_record(args, own, answers))


def check(args: UpdateEnd, context: Context) -> None:
    """The first step of a destroy. With every controller dead, the back end's own checks remain."""
    if args.adopting:
        fix = f"run `kubewright hand-back` to return it to kubeadm; to destroy it, first {adoption.FINISH}"
        raise Diagnosis(
            args.name, "adoption-unfinished", "its adoption is not finished, so it was left as it is", fix=fix
        )
    with last_update.asking(args.targets, context.login, args.cluster_id) as answers:
        refuse_outdated_destroy(args, answers.records)
    if args.pool_stacks:
        from kubewright.steps import pool_stack  # Every update's claim would wait for its imports.

        pool_stack.refuse_while_in_use(args, context)


def refuse_outdated_destroy(args: UpdateEnd, records: Mapping[str, LastUpdate]) -> None:
    own = Update(args.serial, args.run, finished=True)
    if updates.outdated(args.name, own, records):  # The arguments are those of the last update that finished.
        with contextlib.suppress(Failure):
            own = Export.holding(args.cluster_id, args.stack).of_cluster(args.cluster_id).update
    refuse_outdated(args.name, own, records)


def refuse_outdated(cluster: str, own: Update, records: Mapping[str, LastUpdate]) -> None:
    if found := updates.outdated(cluster, own, records):
        raise found


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())


def _record(args: Args, own: Update, answers: Answers) -> LastUpdate:
    # What a claim finds has joined in an earlier update, which did not finish.
    listed = (value.split() for _, value in answers.all("machine"))
    machines = {disk_id: JoinedMachine(name, own.serial - (not own.finished)) for name, disk_id in listed}
    earlier = answers.records.values()
    for record in earlier:
        machines |= record.machines
    return LastUpdate(
        own.serial,
        own.run,
        own.finished,
        time=now(),
        version=args.version,
        rotation=args.rotation,
        machines=machines,
        lost_upgrade="" if own.finished else max((each.lost_upgrade for each in earlier), default=""),
    )


def _copy_state(exported: Future[Export], answers: Answers, key: str) -> None:
    try:
        state = exported.result()
    except Failure as failure:
        notice(f"`kubewright recover` will not have this update's state, which could not be read: {failure}")
        return
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        (file := Path(folder, "state")).write_bytes(last_update.seal(key, json.dumps(state.exported).encode()))
        sha256 = file_digest(file)
        list(pool.map(lambda shell: shell.upload(file, layout.STATE_COPY, sha256), answers.shells.values()))
