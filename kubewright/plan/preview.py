"""Runs Pulumi's preview, and reads it as one change for each resource."""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.lifecycle import binding, message
from kubewright.lifecycle.decision import Effects
from kubewright.state import migrations
from kubewright.state.prior import COMPONENTS
from kubewright.state.stored import Stored

PROGRESS_SECONDS = 10

Action = Literal["same", "create", "update", "replace", "delete"]


@dataclass(frozen=True)
class Change:
    urn: str
    action: Action
    #: The resource's states, empty where there is none.
    before: Mapping[str, Any]
    after: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.urn.split("::", 3)[3]

    @property
    def lineage(self) -> list[str]:
        """The types of its parents, and last its own."""
        return self.urn.split("::", 3)[2].split("$")

    @property
    def type(self) -> str:
        return self.lineage[-1]

    @property
    def is_kubewrights(self) -> bool:
        return any(kind in COMPONENTS for kind in self.lineage)

    @property
    def custom(self) -> bool:
        """False for a component and a provider, which stand for nothing real."""
        return bool((self.after or self.before).get("custom")) and not self.type.startswith("pulumi:providers:")

    @property
    def old(self) -> dict[str, Any]:
        """A step's arguments. Empty if there are none, or if they are secret."""
        return migrations.record(Stored(self.urn, self.type, self.before.get("inputs") or {}).arguments)

    @property
    def new(self) -> dict[str, Any]:
        """Also empty if they are not known yet."""
        return Stored(self.urn, self.type, self.after.get("inputs") or {}).arguments

    @property
    def command(self) -> str | None:
        """What a Command runs for this change, unless that is a deletion."""
        inputs = self.after.get("inputs") or {} if self.type.startswith("command:") else {}
        command: str | None = (self.action == "update" and inputs.get("update")) or inputs.get("create")
        return command


@dataclass(frozen=True)
class Preview:
    changes: Sequence[Change]
    warnings: Sequence[str]
    #: By `Cluster` resource.
    effects: Mapping[str, Effects]
    bindings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, printed: Mapping[str, Any]) -> "Preview":
        """`printed` is the answer of `pulumi preview --json --show-sames --show-replacement-steps`."""
        steps = defaultdict(list)
        for step in printed.get("steps") or ():
            if not step["op"].startswith(("read", "refresh", "discard", "remove-pending")):
                steps[step["urn"]].append(step)
        effects = dict(message.decode(line) for line in _messages(printed, "info") if line.startswith(message.PREFIX))
        bound = (line.split(" ", 2) for line in _messages(printed, "info") if line.startswith(binding.PREFIX))
        changes = [_change(urn, each) for urn, each in steps.items()]
        return cls(changes, _messages(printed, "warning"), effects, {name: found for _, found, name in bound})


def _change(urn: str, steps: Sequence[Mapping[str, Any]]) -> Change:
    staying = [step for step in steps if not step["op"].startswith("delete")]
    operations = {step["op"] for step in steps}
    action: Action
    if not staying:
        action = "delete"
    elif operations & {"replace", "create-replacement", "import-replacement"}:
        action = "replace"
    elif operations & {"create", "import"}:
        action = "create" if len(steps) == 1 else "replace"
    else:  # With a delete beside it, an interrupted run left its predecessor.
        action = "same" if operations == {"same"} else "update"
    before: Mapping[str, Any] = next((step["oldState"] for step in (*staying, *steps) if step.get("oldState")), {})
    after: Mapping[str, Any] = next((step["newState"] for step in staying if step.get("newState")), {})
    return Change(urn, action, before, after)


def _messages(printed: Mapping[str, Any], severity: str) -> list[str]:
    found = (each["message"] for each in printed.get("diagnostics") or () if each.get("severity") == severity)
    return list(dict.fromkeys(each.strip().removeprefix(f"{severity}: ") for each in found))


def run(stack: str | None, *, refresh: bool, destroy: bool, progress: Callable[[str], None]) -> Preview:
    verb = ["destroy", "--preview-only"] if destroy else ["preview"]
    flags = ["--json", "--show-sames", "--show-replacement-steps", *(["--refresh"] if refresh else [])]
    command = pulumi_command(stack, "--non-interactive", *verb, *flags)
    environment = {name: value for name, value in os.environ.items() if name != "PULUMI_ENABLE_STREAMING_JSON_PREVIEW"}
    # A preview writes no checkpoint, yet the engine would build one twice for each step and throw it away.
    environment |= {message.PLANNING: "1", "PULUMI_SKIP_CHECKPOINTS": "true"}
    progress(f"Running `pulumi {' '.join(verb)}`")
    began, pipe = time.monotonic(), subprocess.PIPE
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment, encoding="utf-8"
    ) as running:
        while True:
            try:
                return read(*running.communicate(timeout=PROGRESS_SECONDS), failed=bool(running.returncode))
            except subprocess.TimeoutExpired:
                progress(f"Still previewing, after {time.monotonic() - began:.0f} s")


def read(stdout: str, stderr: str, *, failed: bool) -> Preview:
    try:
        printed = json.loads(stdout)
    except ValueError:  # It ended before the engine started: no project, no stack, a wrong passphrase.
        raise Failure(stderr.strip().removeprefix("error: ") or "Pulumi printed no preview") from None
    if not failed:
        return Preview.of(printed)
    errors = _messages(printed, "error")
    causes = [each for each in errors if not each.startswith(("an unhandled error occurred", "preview failed"))]
    # A program's traceback arrives as plain output.
    said = causes or [*_messages(printed, "info#err"), *errors, stderr.strip()]
    raise Failure("\n".join(filter(None, said)) or "Pulumi's preview failed, and gave no cause")
