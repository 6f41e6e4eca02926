"""Ends a plain `pulumi up` with the time at which each phase was done."""

import os
import time

import pulumi

from kubewright.base import phases


class Timing:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._steps: list[tuple[str, pulumi.Resource]] = []

    def watch(self, made: pulumi.ResourceTransformationArgs) -> None:
        if phase := phases.of_step(made.name, made.type_):
            self._steps.append((phase, made.resource))

    def report(self, cluster: pulumi.Resource) -> None:
        """Call once every step is made. A resource has its URN only when its work is done."""
        if not (pulumi.runtime.is_dry_run() or os.environ.get(phases.TABLE_FOLLOWS)):
            ends = [self._end(phase, step) for phase, step in self._steps]
            pulumi.Output.all(*ends).apply(lambda known: pulumi.log.info(phases.line(known), cluster))

    def _end(self, phase: str, step: pulumi.Resource) -> pulumi.Output[tuple[str, float]]:
        return step.urn.apply(lambda _: (phase, time.monotonic() - self._began))
