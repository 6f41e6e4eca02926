"""How long each phase of an update took, from the event log of Pulumi's engine."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

#: Set by `make up`, which prints the table. The program then leaves its own line out.
TABLE_FOLLOWS = "KUBEWRIGHT_PHASE_TABLE"
#: By the last part of a resource's name.
STEPS = {
    **dict.fromkeys(("site", "machine", "server"), "machines"),
    "contact": "first contact",
    "install": "binaries",
    **dict.fromkeys(("files", "keys"), "configuration"),
    **dict.fromkeys(("founding", "etcd"), "etcd"),
    **dict.fromkeys(("control-plane", "rbac"), "control plane"),
    "join": "nodes",
    "dns": "DNS",
    "proof": "proof",
}
#: By provider, for what is no step.
PROVIDERS = {"tls": "certificates", "openstack": "cloud"}
REMOVAL = "removal"
_WORK = {"create", "update", "create-replacement", "delete", "delete-replaced"}


@dataclass
class Phase:
    name: str
    #: In seconds since the update began. The engine's clock has no finer steps.
    start: int
    end: int
    resources: set[str] = field(default_factory=set)
    #: Those that failed, or never ended.
    unfinished: set[str] = field(default_factory=set)


def read(lines: Iterable[bytes]) -> list[Phase]:
    """The phases in which something changed, in the order of their beginning."""
    phases: dict[str, Phase] = {}
    began = None
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:  # A killed engine leaves half a line.
            continue
        began = event["timestamp"] if began is None else began
        step = event.get("resourcePreEvent") or event.get("resOutputsEvent") or event.get("resOpFailedEvent")
        if not step or not (name := _phase_of(step["metadata"])):
            continue
        now, urn = event["timestamp"] - began, step["metadata"]["urn"]
        phase = phases.setdefault(name, Phase(name, now, now))
        phase.end = now
        phase.resources.add(urn)
        if "resOutputsEvent" in event:
            phase.unfinished.discard(urn)
        else:
            phase.unfinished.add(urn)
    return list(phases.values())


def table(phases: Sequence[Phase]) -> str:
    """Empty if nothing changed. Phases overlap, so their times do not add up."""
    if not phases:
        return ""
    rows = [f"{'Phase':<15}{'Began':>7}{'Took':>8}{'Resources':>11}"]
    for phase in phases:
        note = f"  ({len(phase.unfinished)} not finished)" if phase.unfinished else ""
        rows.append(f"{phase.name:<15}{phase.start:>5} s{phase.end - phase.start:>6} s{len(phase.resources):>11}{note}")
    return "\n".join(rows)


def line(ends: Iterable[tuple[str, float]]) -> str:
    """From each step's phase and end, in seconds: the phases in the order in which they were done."""
    last = dict(sorted(ends, key=lambda step: step[1]))
    return "Done after: " + ", ".join(f"{phase} {last[phase]:.0f} s" for phase in sorted(last, key=last.__getitem__))


def _phase_of(step: dict[str, Any]) -> str | None:
    provider = step["type"].partition(":")[0]
    # Components do no work, and one of them is named like a step.
    if step["op"] not in _WORK or provider not in ("command", *PROVIDERS):
        return None
    if step["op"].startswith("delete"):
        return REMOVAL
    return of_step(step["urn"].rpartition("::")[2], step["type"]) or PROVIDERS.get(provider)


def of_step(name: str, kind: str) -> str | None:
    """By a resource's name and type. A security group, a user's chart or the last backup may be named like a step."""
    path = name.split("/")
    phase = STEPS.get(path[-1])
    if path[-2:-1] == ["addon"] or not kind.startswith(("command:", "openstack:compute/instance")):
        return None
    return None if phase == "configuration" and not kind.startswith("command:remote:") else phase
