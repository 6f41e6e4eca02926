"""A failure on a node, in the one shape that the agent uses too. docs/troubleshooting.md lists every code."""

import re
from collections.abc import Sequence

from kubewright.base import private_keys
from kubewright.base.errors import Failure

EVIDENCE_LINES = 8
LINE_LIMIT = 240
NEWEST_STATE = (
    "bring back the stack's newest state with `pulumi stack import`, or from the cluster with `kubewright recover`"
)

SECRETS = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|eyJ[\w-]+\.[\w-]+\.[\w-]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-9;?!]*[A-Za-z]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f]")


def redact(text: str) -> str:
    """Hides private keys, bootstrap and service-account tokens, and passwords in URLs."""
    return SECRETS.sub("[redacted]", private_keys.hide(text, "[redacted]"))


class Diagnosis(Failure):
    #: Of a script or the agent: its exit status, and the artifact that it found damaged.
    status: int = 1
    artifact: str | None = None

    def __init__(self, node: str, code: str, seen: str, *, fix: str, cause: str = "", evidence: str = "") -> None:
        super().__init__(seen)
        self.node, self.code, self.seen, self.cause, self.fix = node, code, redact(seen), redact(cause), fix
        self.evidence = redact(TERMINAL_CODES.sub("", evidence))
        #: Where all of the evidence is, of which the message shows the end.
        self.log = ""

    def __str__(self) -> str:
        lines = [f"{self.node}: {self.seen} [{self.code}]"]
        if self.cause:
            lines.append(f"  Likely cause: {self.cause}")
        lines.append(f"  What to do: {self.fix}")
        evidence = [line.strip() for line in self.evidence.splitlines() if line.strip()]
        lines += [f"  | {line[:LINE_LIMIT]}" for line in evidence[-EVIDENCE_LINES:]]
        if self.log:
            lines.append(f"  Full log: {self.log}")
        return "\n".join(lines)


def all_of(found: Sequence[Diagnosis]) -> Diagnosis:
    """The first in full, and the others beneath it, so that one run shows all that is wrong with a host."""
    first, *others = found
    first.evidence += "".join(f"\nalso: {other.seen} [{other.code}]" for other in others)
    return first


def state_outdated(node: str, seen: str, otherwise: str = "", cause: str = "") -> Diagnosis:
    fix = f"{NEWEST_STATE}{otherwise}"
    return Diagnosis(node, "state-outdated", seen, fix=fix, cause=cause)
