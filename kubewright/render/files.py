"""A node's files, and the payload that carries them to the agent."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.state.memory import HEADING


@dataclass(frozen=True)
class File:
    path: str
    content: str | bytes = ""
    #: The units that restart when it changes.
    units: tuple[str, ...] = ()
    mode: str = "0644"
    link: str | None = None
    #: Set where another group writes the file. This one only restarts its units for it.
    owner: str | None = None

    def as_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"units": list(self.units)} if self.units else {}
        if self.owner:
            entry["owner"] = self.owner
        if self.link:
            return entry | {"link": self.link}
        if isinstance(self.content, bytes):
            return entry | {"mode": self.mode, "data": base64.b64encode(self.content).decode()}
        # As lines, so that a preview shows the one that changed.
        return entry | {"mode": self.mode, "lines": self.content.split("\n")}


def private(path: str, content: str, *units: str) -> File:
    return File(path, content, units, mode="0600")


def structured(value: Any) -> str:
    """JSON, which every YAML reader takes, and in which no string can turn into something else."""
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


@dataclass(frozen=True)
class Payload:
    text: str
    #: By group: the hash of that group's very bytes in `text`.
    digests: dict[str, str]

    def by_line(self) -> str:
        """For a short diff. The agent makes `text` of it again."""
        return HEADING + json.dumps(json.loads(self.text), indent=0)


def payload(groups: Mapping[str, Iterable[File]], salt: str = "", **rest: Any) -> Payload:
    """A secret `salt` keeps the digest of a weak password from being a way to guess it."""
    parts = {
        name: {"files": {file.path: file.as_json() for file in files}, "salt": salt} for name, files in groups.items()
    }
    parts = {name: part for name, part in parts.items() if part["files"]}
    return Payload(_compact({"groups": parts, **rest}), digests_of(parts))


def digests_of(groups: Mapping[str, Any]) -> dict[str, str]:
    return {name: hashlib.sha256(_compact(part).encode()).hexdigest() for name, part in groups.items()}


def _compact(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
