"""Brings a cluster's id, CAs and keys back from a saved state, into a stack that is empty or gone."""

import contextlib
import json
import os
from collections.abc import Collection
from pathlib import Path

import yaml

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi
from kubewright.state import export
from kubewright.state.export import SUFFIX, Export


def present_state(stack: str | None) -> Export | None:
    """None if there is no such stack, or none is selected."""
    try:
        return Export.of_stack(stack)
    except Failure:
        wanted = stack or os.environ.get("PULUMI_STACK")
        if any(_short(each["name"]) == _short(wanted) if wanted else each["current"] for each in export.stacks()):
            raise
        return None


def is_whole(state: Export, cluster_id: str) -> bool:
    """A destroy deletes this record before any CA or key."""
    return state.of_cluster(cluster_id).bootstrap is not None


def find_state(snapshot: Path, cluster_ids: Collection[str], chosen: Path | None) -> tuple[Path, Export]:
    """The one that was chosen or saved with the snapshot, or else the newest that a destroy of its cluster saved."""
    if chosen or export.beside(snapshot).exists():
        file = chosen or export.beside(snapshot)
        if not set((state := Export.read(file)).clusters) & set(cluster_ids):
            raise Failure(f"{file} is the state of another cluster than {snapshot}'s; name the right one with --state")
        return file, state
    saved = [file for cluster_id in cluster_ids for file in export.last_backups().glob(f"*-{cluster_id}/*/*{SUFFIX}")]
    for file in sorted(saved, key=lambda file: file.parent.name, reverse=True):
        state = Export.read(file)
        # A destroy that was taken up again later has saved what was left by then.
        if any(is_whole(state, cluster_id) for cluster_id in state.clusters if cluster_id in cluster_ids):
            return file, state
    raise Failure(
        f"the stack has no cluster, and {export.beside(snapshot)} is missing; select the cluster's stack, or name "
        f"with --state a *{SUFFIX} file from the bucket or from any `kubewright backup` of that cluster"
    )


def bring_back(keys: Export, stack: str | None, present: Export | None) -> str | None:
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
    if exists and not (present or Export.of_stack(stack)).is_empty:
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


def _short(stack: str) -> str:
    return stack.rpartition("/")[2]


def _project() -> str | None:
    files = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("Pulumi.yaml", "Pulumi.yml"))
    return next((str(yaml.safe_load(file.read_bytes())["name"]) for file in files if file.exists()), None)
