"""Builds the tree from PyYAML's events, which lets it stop at a limit before memory or the stack runs out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml

from kubewright.spec import typography
from kubewright.spec.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from kubewright.spec.problems import Key, Report, quoted
from kubewright.spec.tree import Mapping, Scalar, Sequence, Value

LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
TAGS = {None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}


def read(path: Path, report: Report) -> Value:
    text = _text(path, report)
    # YAML 1.1 breaks lines at these, and editors do not.
    if found := re.search("[\x85\u2028\u2029]", text):
        message = f"has the invisible line separator U+{ord(found[0]):04X}, delete it"
        _stop(report, (), message, text.count("\n", 0, found.start()) + 1)
    composer = _Composer(yaml.parse(text, LOADER), report)
    try:
        return composer.document()
    except yaml.MarkedYAMLError as error:
        line, message = typography.explain(error, text.splitlines())
        _stop(report, composer.key, message, line)


def _text(path: Path, report: Report) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        _stop(report, (), f"cannot be read ({error.strerror}), give the path of a cluster file")
    if len(data) > MAX_BYTES:
        _stop(report, (), f"is over the limit of {MAX_BYTES >> 20} MiB, move large content to a file's `source`")
    try:
        return str(yaml.reader.Reader(data).buffer).removesuffix("\0").removeprefix("\ufeff")
    except yaml.reader.ReaderError as error:
        what = f"the control character U+{error.character:04X}" if error.encoding == "unicode" else "bytes"
        message = f"has {what} that UTF-8 YAML cannot hold, save it as UTF-8 text"
        _stop(report, (), message, data.count(b"\n", 0, error.position) + 1)


def _stop(report: Report, key: Key, message: str, line: int | None = None) -> NoReturn:
    report.add(key, message, line)
    raise report.error() from None


class _Composer:
    def __init__(self, events: Iterator[Any], report: Report) -> None:
        self.key: Key = ()
        self._events = events
        self._report = report
        #: Each anchor's value, with the values, characters and levels that an alias of it adds.
        self._anchors: dict[str, tuple[Value, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0
        self._misshapen = False

    def document(self) -> Value:
        found: Value | None = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                start = next(self._events)
                if isinstance(start, yaml.ScalarEvent) and not start.value:
                    continue
                if found:
                    self._stop("has a second YAML document, keep one cluster in a file and remove the `---`", event)
                found = self._value(start, 1)
        if self._misshapen:  # What is nested in what is unknown, so any other error would be a guess.
            raise self._report.error()
        return found or _stop(self._report, (), "is empty, start from one in config/examples")

    def _value(self, event: Any, depth: int) -> Value:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if event.tag not in TAGS:
            self._report.add(self.key, f"has the YAML tag {quoted(event.tag)}, remove it or quote it", _line(event))
        value: Value
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(event, depth)
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            if event.anchor in self._anchors:
                self._report.add(self.key, f"the anchor &{event.anchor} is set twice, rename one", _line(event))
            added = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *added)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Value:
        if event.anchor not in self._anchors:
            self._stop(f"*{event.anchor} names no finished anchor above it, quote the value if it is text", event)
        value, values, characters, levels = self._anchors[event.anchor]
        self._count(event, values, characters, depth + levels)
        return value

    def _scalar(self, event: Any) -> Scalar:
        scalar = Scalar(event.value, _line(event), plain=not event.style and event.tag is None)
        if scalar.plain and (odd := typography.false_space(scalar.text)):
            self._misshapen = True
            self._report.add(self.key, odd, scalar.line)
        elif scalar.plain and event.end_mark.line > event.start_mark.line and _folded_by_accident(scalar.text):
            message = "runs on into the next line, fix that line's indentation, or use `|` for text of several lines"
            self._report.add(self.key, message, scalar.line)
        return scalar

    def _sequence(self, start: Any, depth: int) -> Sequence:
        outer = self.key
        items: list[Value] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self.key = (*outer, len(items))
            items.append(self._value(event, depth + 1))
            self.key = outer
        return Sequence(items, _line(start))

    def _mapping(self, start: Any, depth: int) -> Mapping:
        outer = self.key
        entries: list[tuple[Scalar, Value]] = []
        merged: list[Value] | None = None
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            name = self._value(event, depth + 1)
            if not isinstance(name, Scalar):
                self._stop("has a list or a mapping as a key, quote it, or fill it in if it is a {{template}}", event)
            self.key = (*outer, name.text)
            value = self._value(next(self._events), depth + 1)
            if not (name.plain and name.text == "<<"):
                entries.append((name, value))
            elif merged is None:
                merged = value.items if isinstance(value, Sequence) else [value]
            else:
                self._report.add(self.key, "is given twice, merge several with `<<: [*one, *two]`", name.line)
            self.key = outer
        for source in merged or ():
            if not isinstance(source, Mapping):
                self._stop("`<<` merges mappings only, give it the alias of one", start)
            taken = {name.text for name, _ in entries}
            entries += [entry for entry in source.entries if entry[0].text not in taken]
        return Mapping(entries, _line(start))

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            self._stop(typography.TOO_DEEP, event)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            self._stop(f"the file passes the limit of {limit} with its aliases written out, make it smaller", event)

    def _stop(self, message: str, event: Any) -> NoReturn:
        _stop(self._report, self.key[:4], message, _line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _folded_by_accident(text: str) -> bool:
    """YAML writers fold long lines. A short one, or one that swallowed a list's item, is a slip of indentation."""
    return bool(text) and (len(text) < 40 or " - " in text)
