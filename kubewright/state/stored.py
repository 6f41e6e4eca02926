"""One resource, as a state or a preview has it."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from kubewright.state.arguments import on_one_line
from kubewright.state.records import ARGUMENTS

T = TypeVar("T")
#: What a preview has in place of a value that only `up` will know, and of a secret.
UNREADABLE = ("04da6b54-80e4-46f7-96ec-b56ff0331ba9", "[secret]")


class Stored:
    def __init__(self, urn: str, kind: str, outputs: Mapping[str, Any]) -> None:
        self.urn, self.type, self.outputs = urn, kind, outputs
        self.is_step = kind.startswith("command:")
        # The agent's steps have all that matters on stdin.
        environment = None if " agent." in outputs.get("create", "") else outputs.get("environment")
        text = _text(environment.get(ARGUMENTS)) if isinstance(environment, Mapping) else None
        self.arguments_text = text and on_one_line(text)
        self.is_on_one_line = bool(text) and text == self.arguments_text
        #: None if it is still encrypted.
        self.stdin = _text(outputs.get("stdin"))

    @classmethod
    def of_step(cls, arguments: dict[str, Any]) -> "Stored":
        made = cls("", "command:", {})
        made.arguments = arguments
        return made

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """A local step has them in its environment, and an activation on stdin."""
        activates = re.search(r"[ .]activate", self.outputs.get("create", ""))
        return _object(self.arguments_text or (self.stdin if activates else ""))

    @cached_property
    def secrets(self) -> Mapping[str, Any]:
        return _object(self.stdin if self.arguments_text else None)

    @cached_property
    def result(self) -> dict[str, Any]:
        return _object(_text(self.outputs.get("stdout")))

    @property
    def trigger(self) -> str | None:
        """For a node's step, the id of the machine that it ran on."""
        return next(iter(self.outputs.get("triggers") or ()), None)

    def typed(self, kind: type[T]) -> T:
        return msgspec.convert(self.arguments, kind)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value not in UNREADABLE else None


def _object(text: str | None) -> dict[str, Any]:
    return dict(json.loads(text)) if text and text.startswith("{") else {}
