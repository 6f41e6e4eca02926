"""Waits for the outputs inside a nested value."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pulumi
from pulumi.output import Unknown

from kubewright.base.placeholders import UNKNOWN

T = TypeVar("T")


def gather(value: Any, then: Callable[[Any], T], foreseen: bool = False) -> pulumi.Output[T]:
    """As `Output.from_input(value).apply(then)`, which makes several asyncio tasks for every plain leaf."""
    outputs = {id(output): _foreseen(output) if foreseen else output for output in _outputs(value)}
    if len(outputs) == 1:
        [(key, output)] = outputs.items()
        return output.apply(lambda known: then(_filled(value, {key: known})))
    # `all` would do the same to each output's own value, were it not wrapped.
    waited = pulumi.Output.all(*(output.apply(_Wrapped) for output in outputs.values()))
    return waited.apply(
        lambda known: then(_filled(value, {key: each.value for key, each in zip(outputs, known, strict=True)}))
    )


def detached(output: pulumi.Output[T]) -> pulumi.Output[T]:
    """The same value at the same time, without the resources that it comes from. The state lists each one twice."""
    value: Any = output.future(with_unknowns=True)
    return pulumi.Output(set(), value, output.is_known(), output.is_secret())


def unless_unknown(value: Any) -> pulumi.Output[Any]:
    """Unknown to Pulumi too if a placeholder is in it, for whatever would take that for the value."""
    return pulumi.Output.from_input(value).apply(
        lambda known: pulumi.Output.from_input(pulumi.UNKNOWN) if UNKNOWN in str(known) else known
    )


def _foreseen(output: pulumi.Output[Any]) -> pulumi.Output[Any]:
    return output.apply(lambda value: UNKNOWN if isinstance(value, Unknown) else value, run_with_unknowns=True)


@dataclass(frozen=True)
class _Wrapped:
    value: Any


def _outputs(value: Any) -> Iterator[pulumi.Output[Any]]:
    if isinstance(value, pulumi.Output):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _outputs(each)


def _filled(value: Any, known: Mapping[int, Any]) -> Any:
    if isinstance(value, pulumi.Output):
        return known[id(value)]
    if isinstance(value, Mapping):
        return {key: _filled(each, known) for key, each in value.items()}
    return [_filled(each, known) for each in value] if isinstance(value, list | tuple) else value
