"""Turns the decision's order into `depends_on`, also where a step waits for one that is declared later."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import pulumi

from kubewright.lifecycle.order import Step

Order = Mapping[Step, Sequence[Step]]
Resources = Sequence[pulumi.Resource]


class RolloutDependencies:
    def __init__(self, order: Order) -> None:
        self._steps: dict[Step, pulumi.Resource] = {}
        self._first = order
        self._declared: asyncio.Future[Callable[[], pulumi.Input[Order]]] = asyncio.Future()
        self._gate: pulumi.Output[Callable[[], pulumi.Input[Order]]] = pulumi.Output.from_input(self._declared)
        self._order = self._gate.apply(lambda final: final())

    def once_declared(self, resources: Callable[[], Resources]) -> pulumi.Output[Resources]:
        """Called once the whole graph is declared, and never if the program fails before that."""
        return self._gate.apply(lambda _: resources())

    def before(self, step: Step, *also: pulumi.Resource) -> pulumi.Output[Resources]:
        """A machine is not among the steps that others wait for: its node's steps depend on it anyway."""

        def earlier(order: Order) -> Resources:
            return [*(self._steps[each] for each in order.get(step, ()) if each in self._steps), *also]

        # The final order may wait for what machines give.
        return self.once_declared(lambda: earlier(self._first)) if step[1] == "machine" else self._order.apply(earlier)

    def register(self, step: Step, resource: pulumi.Resource) -> None:
        self._steps[step] = resource

    def start(self, order: pulumi.Input[Order]) -> None:
        self._declared.set_result(lambda: order)  # In a function, or the SDK would look through all of it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        """If the program has failed, what waits here must neither be made nor wait for ever."""
        if error and not self._declared.done():
            self._declared.set_exception(pulumi.RunError(str(error)))
