"""Takes the model's annotations apart, for the loader and the reference."""

import functools
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, fields, replace
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from kubewright.spec.model import Spec
from kubewright.spec.section import Section

C = TypeVar("C")


@dataclass(frozen=True)
class Hint:
    kind: Any
    """A class, `Literal`, or `Any` for whatever JSON can hold."""
    arguments: tuple[Any, ...] = ()
    constraints: tuple[object, ...] = ()
    optional: bool = False

    @property
    def is_section(self) -> bool:
        return self.kind in Section.__subclasses__()

    @property
    def item(self) -> "Hint":
        """Of a list's items or a mapping's values."""
        return hint_of(self.arguments[1 if self.kind is dict else 0])

    def constraint(self, wanted: type[C]) -> C | None:
        return next((each for each in self.constraints if isinstance(each, wanted)), None)


@functools.cache
def hint_of(annotation: Any) -> Hint:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return replace(hint_of(arguments[0]), constraints=arguments[1:])
    if origin in (Union, UnionType):
        if arguments == (int, str):  # It is read as text, and its check makes a number of one.
            return Hint(str, arguments)
        (inner,) = (hint_of(argument) for argument in arguments if argument is not NoneType)
        return replace(inner, optional=True)
    return Hint(origin or annotation, arguments)


def keys_of(section: type[Section]) -> dict[str, Hint]:
    """The keys that a file may give."""
    return {field.name: hint_of(section.__annotations__[field.name]) for field in fields(section) if field.metadata}


def without_default(section: type[Section]) -> list[str]:
    return [field.name for field in fields(section) if field.default is field.default_factory is MISSING]


def sections(section: type[Section] = Spec, where: str = "") -> Iterator[tuple[str, type[Section]]]:
    """Each section with its place, such as `pools.NAME.files[]`."""
    yield where.removeprefix("."), section
    for name, hint in keys_of(section).items():
        suffix = {dict: ".NAME", tuple: "[]"}.get(hint.kind, "")
        if (item := hint.item if suffix else hint).is_section:
            yield from sections(item.kind, f"{where}.{name}{suffix}")
