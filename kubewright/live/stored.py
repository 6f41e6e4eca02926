"""A stack's state as it is stored, with its secrets encrypted, whatever is left of the cluster in it."""

import json
import subprocess
from typing import Any

from kubewright.errors import Failure
from kubewright.live.stack import chosen_cluster, pulumi_command
from kubewright.memory import Memory


class StoredState:
    def __init__(self, stack: str | None, component: str | None) -> None:
        self._stack = stack
        self._export = json.loads(self._pulumi("export"))
        self._resources: list[dict[str, Any]] = self._export["deployment"].get("resources") or []
        by_urn = {each["urn"]: each for each in self._resources if not each.get("delete")}
        self.memory = Memory.of(by_urn, f"{chosen_cluster(by_urn, component)}/")

    def forget(self, name: str) -> None:
        """As `pulumi state delete`, but what depends on the resource stays."""
        gone = self.memory.resources[name]
        self._resources[:] = [each for each in self._resources if each is not gone]
        for each in self._resources:
            for urns in (each.get("dependencies"), *(each.get("propertyDependencies") or {}).values()):
                if urns and gone["urn"] in urns:
                    urns.remove(gone["urn"])

    def save(self) -> None:
        self._pulumi("import", json.dumps(self._export))

    def _pulumi(self, verb: str, stdin: str = "") -> str:
        command = pulumi_command(self._stack, "--non-interactive", "stack", verb)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"cannot {verb} the stack's state; run this in the project's folder:\n{done.stderr.strip()}")
        return done.stdout
