"""Runs the project's program with a request, through Pulumi's Automation API."""

import os
import re
import socket
import sys
import tempfile
from pathlib import Path

import msgspec
import semver
from pulumi import automation

from kubewright.backends.local import process
from kubewright.base.diagnosis import redact
from kubewright.base.errors import Failure
from kubewright.base.locks import locked
from kubewright.base.pulumi_cli import pulumi, pulumi_command
from kubewright.lifecycle.reconciler import requests
from kubewright.state.export import Export
from kubewright.state.reconciler import DEPENDENCIES, REQUEST, Request
from kubewright.steps import reconciler_request

#: How a file or S3 back end names the holder of its lock.
HOLDER = re.compile(r"created by .*@(\S+) \(pid (\d+)\)")
#: What the `command` provider puts before a step's own words.
WRAPPING = re.compile(r'^.*?running ".*?":\s*', re.DOTALL)


class Busy(Failure):
    """Another run has the stack, or has just had it. Nothing was changed."""


class Edited(Failure):
    """The settings are not those last applied."""


class NotTried(Failure):
    """The run failed before the order's step, which says nothing of the node."""


class _Pulumi(automation.PulumiCommand):
    def __init__(self) -> None:
        """The one that the other commands run, which need not be on the PATH."""
        [self.command] = pulumi_command(None)
        self.version = semver.Version.parse(pulumi(None, "version").strip().removeprefix("v"))


class _Project(automation.LocalWorkspace):
    def select_stack(self, stack_name: str) -> None:
        """It would change which stack a person's next `pulumi up` in this folder works on."""


class Runs:
    def __init__(self, stack: str, component: str, state: Export) -> None:
        """`component` is the name of the `Cluster` or the `NodePool`."""
        urn, self._dependencies = state.urn_of(component), state.dependencies
        self._urn, self._children = urn, f"{urn.rpartition('::')[0]}$**::{component}/"
        self._project = _Project(work_dir=str(Path.cwd()), pulumi_command=_Pulumi())
        self._stack = automation.Stack.select(stack, self._project)

    def check(self, request: Request) -> None:
        """Asks `decide`, and changes nothing."""
        self._run(request, preview=True)

    def carry_out(self, request: Request) -> None:
        marker = reconciler_request.marker(request.cluster_id)
        was_killed = marker.exists()
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        try:
            self._run(request, preview=False)
        except Busy as busy:
            if not was_killed:
                marker.unlink(missing_ok=True)
            elif self._release_lock(marker, str(busy)):
                marker.unlink(missing_ok=True)
                self.carry_out(request)
                return
            raise
        marker.unlink(missing_ok=True)  # After a failure it stays: the engine alone may have been killed.

    def release_own_lock(self, request: Request) -> None:
        """Pulumi tells who has its lock only to a run that wants it, so this is one that does nothing."""
        if reconciler_request.marker(request.cluster_id).exists():
            self.carry_out(request)

    def _release_lock(self, marker: Path, said: str) -> bool:
        """Only if all that held it has ended, which can be known only on the machine where it ran."""
        holders = HOLDER.findall(said)
        if not holders or any(host != socket.gethostname() or _is_running(int(pid)) for host, pid in holders):
            return False
        try:
            with locked(marker, wait=False):
                self._stack.cancel()
        except BlockingIOError:
            raise Busy("a step of a killed run has not ended yet") from None
        return True

    def _run(self, request: Request, preview: bool) -> None:
        with tempfile.NamedTemporaryFile(prefix="kubewright-") as file:
            Path(file.name).write_bytes(msgspec.json.encode(self._dependencies))
            told = {REQUEST: msgspec.json.encode(request).decode(), DEPENDENCIES: file.name}
            self._project.env_vars = told | ({"PULUMI_SKIP_CHECKPOINTS": "true"} if preview else {})
            self._run_engine(request, preview)

    def _run_engine(self, request: Request, preview: bool) -> None:
        errors: list[tuple[str, str]] = []
        providers: list[str] = []

        def note(event: automation.EngineEvent) -> None:
            if (said := event.diagnostic_event) and said.severity == "error":
                errors.append((said.urn or "", WRAPPING.sub("", said.message).strip()))
            elif (begun := event.resource_pre_event) and (step := begun.metadata).type.startswith("pulumi:providers:"):
                providers.extend([step.urn.rpartition("::")[2]] if step.op != automation.OpType.SAME else [])

        # Whatever else the program declares may have edits that nobody has run.
        targets = (
            [f"{self._children}reconcile"] if requests.is_in_place(request) else [self._urn, f"{self._children}**"]
        )
        try:
            if preview:
                self._stack.preview(target=targets, on_event=note, color="never", suppress_outputs=True)
            else:
                message = f"kubewright reconcile: {request.order.key if request.order else ''}"
                self._stack.up(
                    target=targets,
                    message=message,
                    on_event=note,
                    color="never",
                    suppress_outputs=True,
                    show_secrets=False,
                )
        except automation.ConcurrentUpdateError as error:
            holders = (f"created by @{host} (pid {pid})" for host, pid in HOLDER.findall(str(error)))
            raise Busy("\n".join(["another run has the stack's lock", *holders])) from None
        except automation.CommandError as error:
            said = redact(errors[0][1] if errors else _last_words(error))
            tried = not requests.is_in_place(request) or any(urn.endswith("/reconcile") for urn, _ in errors)
            kinds = {"[run-overtaken]": Busy, "[edit-not-applied]": Edited}
            raise next((it for code, it in kinds.items() if code in said), Failure if tried else NotTried)(
                said
            ) from None
        if preview and providers:  # No target keeps a run from these.
            raise Edited(f"the settings of the provider {providers[0]} are not those last applied; run `pulumi up`")


def _last_words(error: Exception) -> str:
    return str(error).rpartition("\n stderr: ")[2].strip().removeprefix("error: ") or str(error).strip()


def _is_running(pid: int) -> bool:
    if sys.platform == "linux":  # A container's first process may leave the dead unreaped.
        return process.birth(pid) is not None
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
