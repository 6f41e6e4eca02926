"""Picks the one thing that a name or id means, or says what there is instead."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from kubewright.base.errors import Failure

LISTED = 20


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


Thing = TypeVar("Thing", bound=Named)


def exactly_one(key: str, kind: str, wanted: str, things: Iterable[Thing]) -> Thing:
    things = list(things)
    found = [thing for thing in things if thing.id == wanted] or [thing for thing in things if thing.name == wanted]
    if len(found) > 1:
        ids = ", ".join(sorted(thing.id for thing in found))
        raise Failure(f"{key}: {len(found)} {kind}s are named {wanted!r}; use one of their ids: {ids}")
    if not found:
        raise missing(key, kind, wanted, [thing.name or thing.id for thing in things])
    return found[0]


def missing(key: str, kind: str, wanted: str, names: Sequence[str]) -> Failure:
    """The likeliest names come first, as a long list is cut."""
    ranked = sorted(set(names), key=lambda name: (-_likeness(wanted, name), name))
    more = f" and {len(ranked) - LISTED} more" if len(ranked) > LISTED else ""
    instead = f"use one of: {', '.join(ranked[:LISTED])}{more}" if ranked else "this project sees none"
    return Failure(f"{key}: there is no {kind} {wanted!r}; {instead}")


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one.lower(), other.lower()).ratio()
