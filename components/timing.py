"""Ends an update with the time at which each phase was done."""

import os
import time
from collections.abc import Iterable

import pulumi

from kubewright.base.pulumi_cli import NO_TERMINAL

#: By the last part of a resource's name.
PHASES = {
    **dict.fromkeys(("site", "machine", "server"), "machines"),
    "contact": "first contact",
    **dict.fromkeys(("files", "keys"), "configuration"),
    **dict.fromkeys(("etcd-bootstrap", "etcd"), "etcd"),
    **dict.fromkeys(("control-plane", "rbac"), "control plane"),
    "join": "nodes",
    "dns": "DNS",
    "smoke-test": "smoke test",
}


class Timing:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._steps: list[tuple[str, pulumi.Resource]] = []

    def watch(self, made: pulumi.ResourceTransformationArgs) -> None:
        if phase := phase_of(made.name, made.type_):
            self._steps.append((phase, made.resource))

    def report(self, cluster: pulumi.Resource) -> None:
        """Call once every step is made. A resource has its URN only when its work is done."""
        if not pulumi.runtime.is_dry_run():
            ends = [self._end(phase, step) for phase, step in self._steps]
            once = bool(os.environ.get(NO_TERMINAL))
            pulumi.Output.all(*ends).apply(lambda known: pulumi.log.info(line(known), cluster, ephemeral=once))

    def _end(self, phase: str, step: pulumi.Resource) -> pulumi.Output[tuple[str, float]]:
        return step.urn.apply(lambda _: (phase, time.monotonic() - self._began))


def phase_of(name: str, kind: str) -> str | None:
    """By a resource's name and type. A security group, a user's chart or the last backup may be named like a step."""
    match name.split("/"):
        case [*_, "pool", _, "files"]:
            return PHASES["files"]
        case [*_, "addon" | "last-backup", _]:
            return None
        case [*_, last] if kind.startswith(("command:", "openstack:compute/instance")):
            return PHASES.get(last)
    return None


def line(ends: Iterable[tuple[str, float]]) -> str:
    """From each step's phase and end, in seconds: the phases in the order in which they were done."""
    last = dict(sorted(ends, key=lambda step: step[1]))
    return "Done after: " + ", ".join(f"{phase} {last[phase]:.0f} s" for phase in sorted(last, key=last.__getitem__))
