"""Takes the model's annotations apart, for the loader and the reference."""

import functools
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import JsonValue

from kubewright.spec.model import Section, Spec

C = TypeVar("C")


@dataclass(frozen=True)
class Hint:
    kind: Any
    """A class, `Literal` or `JsonValue`."""
    arguments: tuple[Any, ...] = ()
    constraints: tuple[object, ...] = ()
    optional: bool = False

    @property
    def is_section(self) -> bool:
        return self.kind in Section.__subclasses__()

    def constraint(self, wanted: type[C]) -> C | None:
        return next((constraint for constraint in self.constraints if isinstance(constraint, wanted)), None)


@functools.cache
def hint_of(annotation: Any) -> Hint:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is JsonValue or origin is None:
        return Hint(annotation)
    if origin is Annotated:
        inner = hint_of(arguments[0])
        return Hint(inner.kind, inner.arguments, arguments[1:])
    if origin in (Union, UnionType):
        (inner,) = (hint_of(argument) for argument in arguments if argument is not NoneType)
        return Hint(inner.kind, inner.arguments, inner.constraints, optional=True)
    return Hint(origin, arguments)


@functools.cache
def keys_of(section: type[Section]) -> dict[str, Hint]:
    """The keys that a file may give."""
    annotations = get_type_hints(section, include_extras=True)
    return {name: hint_of(annotations[name]) for name in section.model_fields if (section, name) != (Spec, "nodes")}
