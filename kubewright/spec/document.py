"""Builds trees from PyYAML's events, which lets it stop at a limit before memory or the stack runs out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from kubewright.spec import typography
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.spec.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from kubewright.spec.problems import Key, Line, Report, quoted
from kubewright.spec.tree import Mapping, Scalar, Sequence, Value

TAG = "tag:yaml.org,2002:"
_TAGS = {None, *(TAG + name for name in ("str", "map", "seq"))}


class Fault(Exception):
    def __init__(self, line: int | None, message: str) -> None:
        self.line, self.message = line, message


@dataclass
class Used:
    """How much of the limits the files that were read so far have taken."""

    values: int = 0
    characters: int = 0


def read(path: Path, report: Report, first: Line, used: Used, key: Key = ()) -> Value | None:
    """None for an empty file. `first` is its first line, and `key` the place of its content in the cluster file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        report.stop(key, f"cannot be read ({error.strerror}), give the path of a cluster file", first)
    if len(data) > MAX_BYTES:
        fix = "move the large values to the chart's values.yaml" if key else "move large content to a file's `source`"
        report.stop(key, f"is over the limit of {MAX_BYTES >> 20} MiB, {fix}", first)
    composer = Composer(data, report, first, used)
    composer.key = key
    try:
        # Only for messages: the parser reads the bytes.
        text = str(yaml.reader.Reader(data).buffer).removesuffix("\0").removeprefix("\ufeff")
        # YAML 1.1 breaks lines at these, and editors do not.
        if found := re.search("[\x85\u2028\u2029]", text):
            message = f"has the invisible line separator U+{ord(found[0]):04X}, delete it"
            report.stop(key, message, first.at(text.count("\n", 0, found.start()) + 1))
        root = _only_document(composer)
    except yaml.reader.ReaderError as error:
        what = f"the control character U+{error.character:04X}" if error.encoding == "unicode" else "bytes"
        message = f"has {what} that UTF-8 YAML cannot hold, save it as UTF-8 text"
        report.stop(key, message, first.at(data.count(b"\n", 0, error.position) + 1))
    except yaml.MarkedYAMLError as error:
        line, message = typography.explain(error, text.splitlines())
        report.stop(composer.key, message, first.at(line))
    except Fault as fault:
        report.stop(composer.key[:4], fault.message, first.at(fault.line or 1))
    if composer.misshapen:  # What is nested in what is unknown, so any other error would be a guess.
        raise report.error()
    return root


def _only_document(composer: "Composer") -> Value | None:
    root = None
    for line, first in composer.documents():
        if isinstance(first, yaml.ScalarEvent) and not first.value:
            continue
        if root:
            fix = "give each a file of its own" if composer.key else "keep one cluster in a file and remove the `---`"
            raise Fault(line, f"has a second YAML document, {fix}")
        root = composer.value(first)
    return root


class Composer:
    """The limits and messages are a cluster file's. `report` gets what YAML allows and a person rarely means."""

    max_depth, max_values = MAX_DEPTH, MAX_VALUES
    max_characters: float = MAX_BYTES
    too_deep = typography.TOO_DEEP
    too_large = (
        f"the file passes the limit of {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB with its aliases written out,"
        " make it smaller"
    )
    no_anchor = "*{} names no finished anchor above it, quote the value if it is text"
    complex_key = "has a list or a mapping as a key, quote it, or fill it in if it is a {{template}}"

    def __init__(
        self, data: bytes, report: Report | None = None, first: Line | None = None, used: Used | None = None
    ) -> None:
        self.key: Key = ()
        self.misshapen = False
        self._events: Iterator[Any] = yaml.parse(data, TEXT_LOADER)
        self._report, self._first = report, first
        #: Each anchor's value, with the values, characters and levels that an alias of it adds.
        self._anchors: dict[str | None, tuple[Value, int, int, int]] = {}
        self._used, self._deepest = used or Used(), 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Each document's line, and its first event for `value`."""
        return ((line_of(e), next(self._events)) for e in self._events if isinstance(e, yaml.DocumentStartEvent))

    def value(self, event: Any, depth: int = 1) -> Value:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Fault(line_of(event), self.no_anchor.format(event.anchor))
            value, values, characters, levels = self._anchors[event.anchor]
            self._count(event, values, characters, depth + levels)
            return value
        values, characters, deepest = self._used.values, self._used.characters, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if event.tag not in _TAGS:
            self._remark(f"has the YAML tag {quoted(event.tag)}, remove it or quote it", event)
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(event, depth)
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            if event.anchor in self._anchors:
                self._remark(f"the anchor &{event.anchor} is set twice, rename one", event)
            added = (self._used.values - values, self._used.characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *added)
        self._deepest = max(self._deepest, deepest)
        return value

    def scalar(self, event: Any) -> Scalar:
        scalar = Scalar(event.value, self._line(event), plain=not event.style and event.tag is None)
        if scalar.plain and (odd := typography.false_space(scalar.text)):
            self.misshapen = True
            self._remark(odd, event)
        elif scalar.plain and event.end_mark.line > event.start_mark.line and _folded_by_accident(scalar.text):
            message = "runs on into the next line, fix that line's indentation, or use `|` for text of several lines"
            self._remark(message, event)
        return scalar

    def refuse_merge(self, mapping: Any, key: Any) -> NoReturn:
        raise Fault(line_of(mapping), "`<<` merges mappings only, give it the alias of one")

    def _sequence(self, start: Any, depth: int) -> Sequence:
        outer = self.key
        items: list[Value] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self.key = (*outer, len(items))
            items.append(self.value(event, depth + 1))
            self.key = outer
        return Sequence(items, self._line(start))

    def _mapping(self, start: Any, depth: int) -> Mapping:
        outer = self.key
        entries: list[tuple[Scalar, Value]] = []
        merges: list[tuple[Any, list[Value]]] = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            name = self.value(event, depth + 1)
            if not isinstance(name, Scalar):
                raise Fault(line_of(event), self.complex_key)
            self.key = (*outer, name.text)
            value = self.value(next(self._events), depth + 1)
            if not (name.plain and name.text == "<<"):
                entries.append((name, value))
            elif merges and self._report:
                self._remark("is given twice, merge several with `<<: [*one, *two]`", event)
            else:
                merges.append((event, value.items if isinstance(value, Sequence) else [value]))
            self.key = outer
        for event, source in ((event, source) for event, sources in merges for source in sources):
            if not isinstance(source, Mapping):
                self.refuse_merge(start, event)
            taken = {name.text for name, _ in entries}
            entries += [entry for entry in source.entries if entry[0].text not in taken]
        return Mapping(entries, self._line(start))

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._used.values += values
        self._used.characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > self.max_depth:
            raise Fault(line_of(event), self.too_deep)
        if self._used.values > self.max_values or self._used.characters > self.max_characters:
            raise Fault(line_of(event), self.too_large)

    def _remark(self, message: str, event: Any) -> None:
        if self._report:
            self._report.add(self.key, message, self._line(event))

    def _line(self, event: Any) -> int:
        return self._first.at(line_of(event)) if self._first else line_of(event)


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _folded_by_accident(text: str) -> bool:
    """YAML writers fold long lines. A short one, or one that swallowed a list's item, is a slip of indentation."""
    return bool(text) and (len(text) < 40 or " - " in text)
