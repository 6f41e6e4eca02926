"""Reads files of Kubernetes objects. No message quotes their text, which may hold Secrets."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kubewright.base import private_keys
from kubewright.base.errors import Failure
from kubewright.spec import free_form
from kubewright.spec.problems import quoted

_TAG = "tag:yaml.org,2002:"
_MAX_VALUES = 2_000_000
_MAX_DEPTH = 200


class Unreadable(Failure):
    """The message is "cause, fix"."""


@dataclass(frozen=True)
class Manifest:
    line: int
    #: Shared between readers: do not change it.
    body: dict[str, Any]

    @property
    def label(self) -> str:
        metadata = self.body["metadata"]
        return label(self.body["apiVersion"], self.body["kind"], metadata.get("namespace"), metadata["name"])


def label(version: str, kind: str, namespace: str | None, name: str) -> str:
    """Such as `Deployment.apps shop/web`. It tells an object from all others, whatever its API version."""
    group = version.rpartition("/")[0]
    return f"{'.'.join(filter(None, (kind, group)))} {'/'.join(filter(None, (namespace, name)))}"


class _Fault(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


def read(path: Path) -> tuple[Manifest, ...]:
    try:
        return _parse(path.read_bytes())
    except _Fault as fault:
        raise Unreadable(f"line {fault.line} of {quoted(path)} {fault.message}") from None


@functools.cache  # The loader checks a file, and the program then reads it.
def _parse(content: bytes) -> tuple[Manifest, ...]:
    try:
        documents = list(_Reader(yaml.parse(content, free_form.TEXT_LOADER)).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _Fault(line, f"is not YAML ({error.problem}), fix it") from None
    except yaml.YAMLError:
        raise _Fault(1, "starts a file with bytes that YAML cannot hold, save it as UTF-8 text") from None
    return tuple(found for line, body in documents if body is not None for found in _objects(line, body))


def _objects(line: int, body: Any) -> Iterator[Manifest]:
    if not isinstance(body, dict):
        raise _Fault(line, "is not a Kubernetes object, write mappings with a line of `---` between them")
    if str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list):
        for item in body["items"]:
            yield from _objects(line, item)
        return
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    needed = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": metadata.get("name")}
    needed["metadata.namespace"] = metadata.get("namespace") or "default"
    for key, value in needed.items():
        if not (isinstance(value, str) and value and value.isprintable()):
            raise _Fault(line, f"starts an object without `{key}` as text, give it one")
    yield Manifest(line, body)


class _Reader:
    """Builds values from events, as PyYAML's own types differ from those that kubectl reads."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        #: Each anchor's value, and how many values an alias of it adds.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                start = next(self._events)
                yield _line(start), self._value(start, 0)

    def _value(self, event: Any, depth: int) -> Any:
        if self._count > _MAX_VALUES or depth > _MAX_DEPTH:
            raise _Fault(_line(event), "is nested too deeply or repeats too much by aliases, make it smaller")
        before = self._count
        self._count += 1
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Fault(_line(event), "has an alias of no finished anchor, quote the value if it is text")
            value, count = self._anchors[str(event.anchor)]
            self._count += count
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            name = self._value(key, depth + 1)
            name = key.value if isinstance(key, yaml.ScalarEvent) else name
            if not isinstance(name, str):
                raise _Fault(_line(key), "has a list or a mapping as a key, fill it in if it is a {{template}}")
            if private_keys.line_of(name):
                raise _Fault(_line(key), "has a private key in a name's place, write `name: value`")
            value = self._value(next(self._events), depth + 1)
            if name != "<<" or getattr(key, "style", None):
                own[name] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _Fault(_line(key), "merges what is not a mapping, give `<<` the alias of one")
                merged = source | merged
        return merged | own


def _scalar(event: Any) -> Any:
    if event.tag == f"{_TAG}str" or (event.style and event.tag is None):
        return event.value
    if event.tag not in (None, *(_TAG + name for name in ("int", "float", "bool", "null"))):
        raise _Fault(_line(event), "has a YAML tag that Kubernetes does not know, remove it or quote the value")
    try:
        return free_form.plain(event.value)
    except ValueError as error:
        raise _Fault(_line(event), f"is not JSON: {error}") from None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
