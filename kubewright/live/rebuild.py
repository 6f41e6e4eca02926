"""Brings a cluster's id, CAs and keys back from a saved state, into a stack that is empty or gone."""

import contextlib
import json
import os
from collections.abc import Collection
from pathlib import Path

import yaml

from kubewright.base.errors import Failure
from kubewright.state import export
from kubewright.state.export import SUFFIX, State, pulumi


def present_state(stack: str | None) -> State | None:
    """None if there is no such stack, or none is selected."""
    try:
        return State.of_stack(stack)
    except Failure:
        wanted = stack or os.environ.get("PULUMI_STACK")
        if any(_short(each["name"]) == _short(wanted) if wanted else each["current"] for each in export.stacks()):
            raise
        return None


def is_whole(state: State, owner: str) -> bool:
    """A destroy deletes this record before any CA or key."""
    return state.memory(owner).outputs("founding") is not None


def find_state(snapshot: Path, owners: Collection[str], chosen: Path | None) -> tuple[Path, State]:
    """The one that was chosen or saved with the snapshot, or else the newest that a destroy of its cluster saved."""
    if chosen or export.beside(snapshot).exists():
        file = chosen or export.beside(snapshot)
        if not set((state := State.read(file)).clusters) & set(owners):
            raise Failure(f"{file} is the state of another cluster than {snapshot}'s; name the right one with --state")
        return file, state
    saved = [file for owner in owners for file in export.last_backups().glob(f"*-{owner}/*/*{SUFFIX}")]
    for file in sorted(saved, key=lambda file: file.parent.name, reverse=True):
        state = State.read(file)
        # A destroy that was taken up again later has saved what was left by then.
        if any(is_whole(state, owner) for owner in state.clusters if owner in owners):
            return file, state
    raise Failure(
        f"the stack has no cluster, and {export.beside(snapshot)} is missing; select the cluster's stack, or name "
        f"with --state a *{SUFFIX} file from the bucket or from any `kubewright backup` of that cluster"
    )


def bring_back(keys: State, stack: str | None, present: State | None) -> str | None:
    """`present` is what `present_state` gave. Returns the stack to work on."""
    name, project = keys.stack_and_project
    if (own := _project()) != project:
        raise Failure(f"the backup is of the Pulumi project {project}, and this is {own}; run this in that project")
    listed = export.stacks()
    stack = stack or os.environ.get("PULUMI_STACK") or next((each["name"] for each in listed if each["current"]), name)
    if _short(stack) != name:
        # Two stacks with one cluster id would each take the other's machines for their own.
        raise Failure(f"the backup is of the stack {name}, and cannot go into {stack}; restore it with --stack {name}")
    exists = present is not None or any(_short(each["name"]) == name for each in listed)
    if exists and _holds_anything(present or State.of_stack(stack)):
        raise Failure(
            f"the stack {stack} is not empty, and a restore never overwrites a state; "
            "select it if it holds this cluster, or else destroy it first"
        )
    had_settings = any(Path().glob(f"Pulumi.{name}.y*ml"))
    if not exists:
        pulumi(None, "stack", "init", stack)
    try:
        pulumi(stack, "stack", "import", stdin=json.dumps(keys.exported))
    except Failure as failure:
        if not exists:  # Its settings would insist on the wrong passphrase from now on.
            with contextlib.suppress(Failure):
                pulumi(stack, "stack", "rm", "--yes", *(["--preserve-config"] if had_settings else []))
        raise Failure(
            f"{failure}\nThe saved state opens only with the passphrase, or the secrets provider, that the stack had. "
            "Name its file in PULUMI_CONFIG_PASSPHRASE_FILE, and run this again."
        ) from None
    return stack


def _holds_anything(state: State) -> bool:
    return any(each["custom"] and not each["type"].startswith("pulumi:providers:") for each in state.resources.values())


def _short(stack: str) -> str:
    return stack.rpartition("/")[2]


def _project() -> str | None:
    files = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("Pulumi.yaml", "Pulumi.yml"))
    return next((str(yaml.safe_load(file.read_bytes())["name"]) for file in files if file.exists()), None)
