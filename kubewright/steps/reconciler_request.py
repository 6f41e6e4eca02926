"""How the program and its steps learn that `kubewright reconcile` has begun their run. It is no step."""

import contextlib
import os
from pathlib import Path

import msgspec

from kubewright.base.locks import locked
from kubewright.base.workspace import FOLDER
from kubewright.state.reconciler import DEPENDENCIES, REQUEST, Request


def of(cluster_id: str | None) -> Request | None:
    """A program may have other clusters."""
    request = msgspec.json.decode(os.environ.get(REQUEST, "null"), type=Request | None)
    return request if request and request.cluster_id == cluster_id else None


def dependencies() -> dict[str, list[str]]:
    """Empty in a person's run."""
    file = os.environ.get(DEPENDENCIES)
    return msgspec.json.decode(Path(file).read_bytes(), type=dict[str, list[str]]) if file else {}


def marker(cluster_id: str) -> Path:
    """It exists while the reconciler runs Pulumi in this folder, and after such a run was killed."""
    return FOLDER / "reconciling" / cluster_id


def while_a_step_runs(cluster_id: str) -> contextlib.AbstractContextManager[object]:
    """A step may outlive a killed engine, and the next reconciler must wait for it."""
    return locked(marker(cluster_id), shared=True) if of(cluster_id) else contextlib.nullcontext()
