"""Which of a project's stacks have expired."""

import datetime
import json
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.state.memory import Memory


def stacks() -> list[str]:
    return [each["name"] for each in _ask(None, "stack", "ls", "--json") if each.get("resourceCount") != 0]


def of_stack(stack: str) -> datetime.datetime | None:
    return of_state(_ask(stack, "stack", "export")["deployment"].get("resources") or [])


def of_state(resources: Sequence[Mapping[str, Any]]) -> datetime.datetime | None:
    """When the last of its clusters expires. None if it has none, one without a `ttl`, or anything protected."""
    present = {each["urn"]: each for each in resources if not each.get("delete")}
    ends = []
    for urn, each in present.items():
        if each.get("protect"):
            return None
        if each["type"] == "kubewright:index:Cluster":
            memory = Memory.of(present, f"{urn.rsplit('::', 1)[1]}/")
            if not (memory.arguments("lifetime") or {}).get("ttl_seconds"):
                return None
            ends.append(json.loads((memory.outputs("lifetime") or {})["stdout"])["expires"])
    return max(map(datetime.datetime.fromisoformat, ends), default=None)


def _ask(stack: str | None, *arguments: str) -> Any:
    done = subprocess.run(pulumi_command(stack, "--non-interactive", *arguments), capture_output=True, text=True)
    if done.returncode:
        raise Failure(
            f"`pulumi {' '.join(arguments)}` failed; run this in the project's folder:\n{done.stderr.strip()}"
        )
    return json.loads(done.stdout)
