"""A node's files, and the payload that carries them to the agent."""

import base64
import difflib
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.base.layout import FILES_HEADING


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
    #: Units of the host's own that restart too. The agent neither enables nor watches them.
    restart: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"units": list(self.units)} if self.units else {}
        if self.restart:
            entry["restart"] = list(self.restart)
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
    """What one `stage` of the agent is sent: by group, each file as JSON. A worker's names its pool's by hash."""

    content: dict[str, Any]

    @classmethod
    def of(cls, groups: Mapping[str, Iterable[File]], salt: str = "", **rest: Any) -> "Payload":
        """A secret `salt` keeps the digest of a weak password from being a way to guess it."""
        files = {name: {file.path: file.as_json() for file in group} for name, group in groups.items()}
        return cls({"groups": {name: {"files": held, "salt": salt} for name, held in files.items() if held}, **rest})

    @classmethod
    def parse(cls, text: str) -> "Payload":
        return cls(json.loads(text.removeprefix(FILES_HEADING)))

    @property
    def text(self) -> str:
        return json.dumps(self.content, sort_keys=True, separators=(",", ":"))

    def by_line(self) -> str:
        """For a short diff. The agent makes `text` of it again."""
        return FILES_HEADING + json.dumps(self.content, sort_keys=True, indent=0)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def digests(self) -> dict[str, str]:
        """By group: the hash of that group's very bytes in `text`."""
        return {name: Payload(part).digest for name, part in self.content["groups"].items()}

    def files(self, group: str) -> dict[str, Any]:
        return dict(self.content["groups"].get(group, {}).get("files", {}))

    @property
    def pool(self) -> str | None:
        """The digest of the payload that has the rest of the node's files."""
        digest: str | None = self.content["groups"].get("node", {}).get("pool")
        return digest

    def without(self, pool: "Payload") -> "Payload":
        """Only the files and the lines in which this worker differs from its pool."""
        shared, own = pool.files("node"), self.files("node")
        assert shared.keys() <= own.keys()
        files = {
            path: {"edits": _edits(shared[path]["lines"], file["lines"])} if path in shared else file
            for path, file in own.items()
            if file != shared.get(path)
        }
        return self._with_node({"files": files, "pool": pool.digest})

    def including(self, pool: "Payload") -> "Payload":
        """Undoes `without`, as the agent does."""
        files = pool.files("node")
        for path, file in self.files("node").items():
            if edits := file.get("edits"):
                lines = (edits.get(str(at), [line]) for at, line in enumerate(files[path]["lines"]))
                file = {**files[path], "lines": [line for some in lines for line in some]}
            files[path] = file
        return self._with_node({"files": files, "salt": ""})

    def _with_node(self, part: dict[str, Any]) -> "Payload":
        return Payload({**self.content, "groups": {**self.content["groups"], "node": part}})


def _edits(old: list[str], new: list[str]) -> dict[str, list[str]]:
    """By a line's number, what stands in its place."""
    becomes: list[list[str]] = [[] for _ in old]
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if kind == "equal" or end - start == new_end - new_start:
            for at, line in enumerate(new[new_start:new_end], start):
                becomes[at].append(line)
        else:
            becomes[min(start, len(old) - 1)] += new[new_start:new_end]
    return {str(at): lines for at, lines in enumerate(becomes) if lines != [old[at]]}
