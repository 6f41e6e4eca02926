"""Turns the order into `depends_on`, also for steps that are made later than those that wait for them."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pulumi

from kubewright.lifecycle.order import Step


class Turns:
    def __init__(self) -> None:
        self._steps: dict[Step, pulumi.Resource] = {}
        self._waiting: dict[Step, asyncio.Future[Sequence[pulumi.Resource]]] = defaultdict(asyncio.Future)

    def before(self, step: Step, *also: pulumi.Resource) -> pulumi.Output[Sequence[pulumi.Resource]]:
        waiting: pulumi.Input[Sequence[pulumi.Resource]] = self._waiting[step]
        return pulumi.Output.from_input(waiting).apply(lambda earlier: [*earlier, *also])

    def made(self, step: Step, resource: pulumi.Resource) -> None:
        self._steps[step] = resource

    def settle(self, waits: Mapping[Step, Sequence[Step]]) -> None:
        """Call once every step is made. A machine is not among the steps: its node's steps depend on it anyway."""
        for step, waiting in self._waiting.items():
            waiting.set_result([self._steps[earlier] for earlier in waits.get(step, ()) if earlier in self._steps])

    def abandon(self, error: Exception) -> None:
        """The program has failed. What waits here must neither be made nor wait for ever."""
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_exception(error)
