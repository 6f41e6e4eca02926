"""A cluster file's values as they were typed. Nothing here has been read as a number, a date or a boolean."""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import PurePath

from kubewright.spec.limits import MAX_DEPTH, MAX_VALUES
from kubewright.spec.problems import Key, Report


@dataclass(slots=True)
class Scalar:
    text: str
    line: int | None
    plain: bool = False
    """Typed without quotes."""

    @property
    def is_null(self) -> bool:
        return self.plain and self.text in ("", "~", "null", "Null", "NULL")


@dataclass(slots=True)
class Sequence:
    items: list[Value]
    line: int | None


@dataclass(slots=True)
class Mapping:
    entries: list[tuple[Scalar, Value]]
    line: int | None


Value = Scalar | Sequence | Mapping


def from_python(data: object, report: Report) -> Value:
    """The tree of a file that says the same as these values."""
    remaining = MAX_VALUES

    def convert(value: object, key: Key) -> Value:
        nonlocal remaining
        remaining -= 1
        if len(key) > MAX_DEPTH or remaining < 0:
            report.stop(key[:3], f"is nested over {MAX_DEPTH} deep or has over {MAX_VALUES:,} values, make it smaller")
        match value:
            case None:
                return Scalar("", None, plain=True)
            case bool() | int() | float():
                return Scalar(str(value).lower(), None, plain=True)
            case str() | PurePath() | IPv4Address() | IPv4Network():
                return Scalar(str(value), None)
            case abc.Mapping():
                return Mapping([(Scalar(str(k), None), convert(v, (*key, str(k)))) for k, v in value.items()], None)
            case list() | tuple():
                return Sequence([convert(item, (*key, index)) for index, item in enumerate(value)], None)
        report.stop(key, f"is a Python {type(value).__name__}, give a string, number, boolean, list or dict")

    return convert(data, ())
