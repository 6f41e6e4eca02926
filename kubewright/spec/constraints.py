"""Field constraints: what the model's annotations tell the loader, beyond a type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Check:
    """Returns the value in its normal form, or raises ValueError with "cause, fix"."""

    function: Callable[[Any], object]


@dataclass(frozen=True)
class Between:
    low: int
    high: int


@dataclass(frozen=True)
class Text:
    """Text that is not the usual trimmed, non-empty line: any `line`, any `verbatim` text, or `octal` digits."""

    kind: Literal["line", "verbatim", "octal"]


@dataclass(frozen=True)
class FreeForm:
    """Values for another program, whose types are those that Helm would read."""


@dataclass(frozen=True)
class Ordered:
    """A mapping whose order means something."""


@dataclass(frozen=True, eq=False)
class TypeByKey:
    """The type of each value of a mapping."""

    types: dict[str, object]
