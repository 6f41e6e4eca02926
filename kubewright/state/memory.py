"""What a stack's state has recorded of one cluster."""

import json
from collections.abc import Mapping
from typing import Any

#: The environment variable of a local step that holds its arguments.
ARGUMENTS = "KUBEWRIGHT_STEP"
#: Set by `kubewright plan` for its preview.
PLANNING = "KUBEWRIGHT_PLANNING"
#: Starts a node's files. Pulumi's diff has all of a text that is JSON or YAML, and of any other the changed lines.
HEADING = "@files\n"


class Memory:
    """The outputs of one cluster's resources, by resource name. Secrets are in clear: pass none on."""

    def __init__(self, resources: Mapping[str, Mapping[str, Any]]) -> None:
        #: name -> {"type": token, "outputs": {...}}
        self.resources = resources

    @classmethod
    def of(cls, by_urn: Mapping[str, Mapping[str, Any]], prefix: str) -> "Memory":
        by_name = {urn.rsplit("::", 1)[1]: held for urn, held in by_urn.items()}
        return cls({name.removeprefix(prefix): held for name, held in by_name.items() if name.startswith(prefix)})

    def outputs(self, name: str) -> Mapping[str, Any] | None:
        held = self.resources.get(name)
        return None if held is None else held.get("outputs") or {}

    def arguments(self, name: str) -> dict[str, Any] | None:
        """What the step of that name last ran with successfully."""
        outputs = self.outputs(name)
        if outputs is None:
            return None
        text = (outputs.get("environment") or {}).get(ARGUMENTS) or outputs["stdin"]
        arguments: dict[str, Any] = json.loads(text.removeprefix(HEADING))
        return arguments

    def steps(self, kind: str) -> dict[str, dict[str, Any]]:
        """The arguments of every recorded step `<node>/<kind>`, by node."""
        commands = (name for name, held in self.resources.items() if held["type"].startswith("command:"))
        names = (name for name in commands if name.endswith(f"/{kind}") and not name.startswith("addon/"))
        return {name.removesuffix(f"/{kind}"): self.arguments(name) or {} for name in names}

    @property
    def local_machine_ids(self) -> dict[str, str]:
        """By node."""
        return {
            node: json.loads(self.resources[f"{node}/machine"]["outputs"]["stdout"])["id"]
            for node in self.steps("machine")
        }

    @property
    def cluster_id(self) -> str | None:
        identity = self.outputs("identity")
        return None if identity is None else cluster_id_of(identity["publicKeyFingerprintMd5"])


def cluster_id_of(fingerprint: str) -> str:
    return fingerprint.replace(":", "")[:16]
