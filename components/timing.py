"""Ends an update with the time at which each phase was done."""

import time
from collections.abc import Iterable

import pulumi

from kubewright.base.phases import DONE_AFTER, phase_of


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
            pulumi.Output.all(*ends).apply(lambda known: pulumi.log.info(line(known), cluster))

    def _end(self, phase: str, step: pulumi.Resource) -> pulumi.Output[tuple[str, float]]:
        return step.urn.apply(lambda _: (phase, time.monotonic() - self._began))


def line(ends: Iterable[tuple[str, float]]) -> str:
    """From each step's phase and end, in seconds: the phases in the order in which they were done."""
    last = dict(sorted(ends, key=lambda step: step[1]))
    return DONE_AFTER + ", ".join(f"{phase} {last[phase]:.0f} s" for phase in sorted(last, key=last.__getitem__))
