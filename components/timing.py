"""Ends a plain `pulumi up` with the time at which each phase was done."""

import time

import pulumi

from kubewright.phases import STEPS


class Timing:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._steps: list[tuple[str, pulumi.Resource]] = []

    def watch(self, made: pulumi.ResourceTransformationArgs) -> None:
        phase = STEPS.get(made.name.rpartition("/")[2])
        if phase and made.type_.startswith(("command:", "openstack:compute/instance")):
            self._steps.append((phase, made.resource))

    def report(self, cluster: pulumi.Resource) -> None:
        """Call once every step is made. A resource has its URN only when its work is done."""
        if not pulumi.runtime.is_dry_run():
            ends = [step.urn.apply(lambda _: time.monotonic() - self._began) for _, step in self._steps]
            pulumi.Output.all(*ends).apply(lambda seconds: pulumi.log.info(self._line(seconds), cluster))

    def _line(self, seconds: list[float]) -> str:
        last = {
            phase: end for end, (phase, _) in sorted(zip(seconds, self._steps, strict=True), key=lambda both: both[0])
        }
        return "Done after: " + ", ".join(f"{phase} {last[phase]:.0f} s" for phase in dict.fromkeys(STEPS.values()))
