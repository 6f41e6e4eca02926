"""Reads the tree as the model's types.

It goes on after a problem, so that the rules can run and all errors come at once. A key that cannot be read keeps its
default, or None if it has none, and `Report.read` says so.
"""

from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any, Literal, TypeVar

from kubewright.base import placeholders, private_keys
from kubewright.spec import free_form, scalars, values
from kubewright.spec.addon_keys import LoadBalancer
from kubewright.spec.constraints import Between, Check, FreeForm, Ordered, Text, TypeByKey
from kubewright.spec.hints import Hint, hint_of, keys_of, sections, without_default
from kubewright.spec.pool_keys import Host, Taint
from kubewright.spec.problems import Key, Report, closest, quoted
from kubewright.spec.section import Section
from kubewright.spec.tree import Mapping, Scalar, Sequence, Value

S = TypeVar("S", bound=Section)
UNREAD: Any = object()
SHORT_FORMS: dict[type[Section], Callable[[str], dict[str, str]]] = {
    Host: lambda address: {"address": address},
    Taint: values.taint_parts,
}
READERS: dict[type, Callable[[str], object]] = {
    str: str,
    bool: scalars.boolean,
    int: scalars.integer,
    float: scalars.decimal,
    IPv4Address: scalars.address,
    IPv4Network: scalars.network,
}
NO_KEY = (
    "holds a private key that cannot be kept secret here,"
    " take it out, and if nodes need it put it in a pool's `files` and use that path"
)
# Other tools' words, which no likeness of spelling would find.
SYNONYMS = {"replicas": "count", "size": "count", "ip": "address", "host": "address", "nodes": "pools"}


class Binder:
    def __init__(self, report: Report, folder: Path) -> None:
        self._report = report
        self._folder = folder

    def section(self, kind: type[S], value: Value, key: Key) -> S:
        hints = keys_of(kind)
        found: dict[str, Any] = {}
        for name, item in self._entries(self._long_form(kind, value, key), key, str.lower):
            here = (*key, name)
            if name not in hints:
                self._unknown(kind, name, key)
            elif hints[name].optional and isinstance(item, Scalar) and item.line is None and item.is_null:
                self._report.forget(here)  # Python's None, unlike YAML's, is never an accident.
            elif (bound := self._bind(hints[name], item, here)) is not UNREAD:
                found[name] = bound
        for name in without_default(kind):
            if name not in found:
                found[name] = {} if hints[name].kind is dict else None
                if self._report.read((*key, name)) and (*key, name) != ("name",):
                    choices = " | ".join(hints[name].arguments) if hints[name].kind is Literal else ""
                    self._report.refuse((*key, name), f"is missing, add it{f' ({choices})' if choices else ''}")
        return kind(**found)

    def _bind(self, hint: Hint, value: Value, key: Key) -> Any:
        if hint.constraint(FreeForm):
            return {name: self._free(item, (*key, name)) for name, item in self._entries(value, key, str)}
        if hint.kind is dict:
            return self._dict(hint, value, key)
        if hint.kind in (tuple, list):
            return self._list(hint, value, key)
        if hint.kind is Any and not isinstance(value, Scalar):
            container = list[Any] if isinstance(value, Sequence) else dict[str, Any]
            return self._bind(hint_of(container), value, key)
        if hint.is_section:
            return self.section(hint.kind, value, key)
        try:
            return self._scalar(hint, value, key)
        except ValueError as error:
            self._report.refuse(key, str(error))
            return UNREAD

    def _free(self, value: Value, key: Key) -> Any:
        if isinstance(value, Mapping):
            return {name: self._free(item, (*key, name)) for name, item in self._entries(value, key, str)}
        if isinstance(value, Sequence):
            for index, item in enumerate(value.items):
                self._report.saw((*key, index), item.line)
            return [self._free(item, (*key, index)) for index, item in enumerate(value.items)]
        if isinstance(value.text, placeholders.UnknownText):
            return placeholders.UNKNOWN
        try:
            text = scalars.verbatim(value)
            return free_form.plain(text) if value.plain else text
        except ValueError as error:
            self._report.refuse(key, str(error))
            return None

    def _scalar(self, hint: Hint, value: Value, key: Key) -> object:
        if not isinstance(value, Scalar):
            raise ValueError(f"is {_shape(value)}, give one value, in quotes if it has brackets or a colon")
        if isinstance(value.text, placeholders.UnknownText):  # The rules skip it until `up`.
            self._report.mark_unread(key)
            return placeholders.ADDRESS if hint.kind is IPv4Address else placeholders.UNKNOWN
        if placeholders.is_unknown(value.text.strip()):
            raise ValueError("is a preview's placeholder, give the value itself")
        if value.is_null:
            raise ValueError("has no value, give one (in quotes if it is empty, null or starts with #) or remove it")
        # A pool's file with one becomes a secret file.
        if (key[0], *key[2::2]) != ("pools", "files", "content") and private_keys.line_of(value.text):
            raise ValueError(NO_KEY)
        if hint.kind is Any:
            return scalars.untyped(value)
        found: Any = _text(value, hint.constraint(Text))
        if hint.kind is Literal:
            found = scalars.choice(found, hint.arguments)
        else:
            found = scalars.path(found, self._folder) if hint.kind is Path else READERS[hint.kind](found)
        if (bounds := hint.constraint(Between)) and not bounds.low <= found <= bounds.high:
            raise ValueError(f"{found} is outside the limits, give {bounds.low} to {bounds.high:,}")
        return check.function(found) if (check := hint.constraint(Check)) else found

    def _list(self, hint: Hint, value: Value, key: Key) -> Any:
        if not isinstance(value, Sequence):
            self._report.refuse(key, f"is {_shape(value)}, write a list: [one, two], or lines that start with `- `")
            return UNREAD
        found = []
        for index, item in enumerate(value.items):
            self._report.saw((*key, index), item.line)
            found.append(self._bind(hint.item, item, (*key, index)))
        return hint.kind(item for item in found if item is not UNREAD)

    def _dict(self, hint: Hint, value: Value, key: Key) -> dict[str, Any]:
        names, items = map(hint_of, hint.arguments)
        check, by_key = names.constraint(Check), hint.constraint(TypeByKey)
        found = {}
        normal = partial(scalars.choice, choices=names.arguments) if names.kind is Literal else str
        for name, item in self._entries(value, key, check.function if check else normal):
            kind = hint_of(by_key.types.get(name, Any)) if by_key else items
            if (bound := self._bind(kind, item, (*key, name))) is not UNREAD:
                found[name] = bound
        return found if hint.constraint(Ordered) else dict(sorted(found.items()))

    def _entries(self, value: Value, key: Key, normal: Callable[[str], object]) -> Iterator[tuple[str, Value]]:
        if not isinstance(value, Mapping):
            if not (isinstance(value, Scalar) and value.is_null):
                self._report.refuse(key, f"is {_shape(value)}, write `key: value` pairs, with a space after the colon")
            return
        seen: dict[str, Scalar] = {}
        for typed, item in value.entries:
            if private_keys.line_of(typed.text):
                self._report.refuse(key, "has a private key in a name's place, write `name: value`", typed.line)
                continue
            try:
                name = str(normal(_text(typed, None)))
            except ValueError as error:
                name = typed.text
                self._report.add((*key, name), str(error), typed.line)
            if first := seen.get(name):
                how = "" if first.text == typed.text else f" as {quoted(first.text)}"
                where = f" on line {first.line}" if first.line else ""
                self._report.refuse((*key, name), f"is given already{how}{where}, rename or remove one", typed.line)
                continue
            seen[name] = typed
            self._report.saw((*key, name), typed.line)
            yield name, item

    def _long_form(self, kind: type[Section], value: Value, key: Key) -> Value:
        if kind is LoadBalancer and not isinstance(value, Mapping):  # Elsewhere `null` is `{}`, here it reads as off.
            fix = "write `{addresses: [first-last]}`, or `{}` on the local back end; to switch it off, remove the key"
            self._report.refuse(key, f"is no mapping, {fix}")
            return Mapping([], value.line)
        if kind not in SHORT_FORMS or not isinstance(value, Scalar) or value.is_null:
            return value
        try:
            if private_keys.line_of(value.text):
                raise ValueError(NO_KEY)
            parts = SHORT_FORMS[kind](_text(value, None))
        except ValueError as error:
            self._report.refuse(key, str(error))
            parts = {}
        return Mapping([(Scalar(k, value.line), Scalar(v, value.line)) for k, v in parts.items()], value.line)

    def _unknown(self, kind: type[Section], name: str, key: Key) -> None:
        known = keys_of(kind)
        start, colon, _ = name.partition(":")
        guess = closest(start, known) or (SYNONYMS[name] if SYNONYMS.get(name) in known else None)
        places = [where for where, section in sections() if name in keys_of(section) and "[]" not in where]
        homes = [f"under {where}" if where else "at the top level" for where in places]
        if kind is Host and name in ("labels", "taints"):
            fix, homes, guess = f"give them under the pool's `node_{name}`, by this host's key", [], None
        elif colon and start in known:
            fix = "put a space after the colon"
        elif homes and not guess:
            fix = f"check its indentation: it belongs {' or '.join(homes[:3])}"
        else:
            fix = f"did you mean {guess}?" if guess else f"use one of {', '.join(known)}"
        if homes and guess:
            fix += f" If not, it belongs {homes[0]}"
        self._report.add((*key, name), f"is not a known key, {fix}")
        if guess and not self._report.given((*key, guess)):
            self._report.mark_unread((*key, guess))


def _text(scalar: Scalar, constraint: Text | None) -> str:
    if constraint == Text("verbatim"):
        return scalars.verbatim(scalar)
    if constraint == Text("line"):
        return scalars.one_line(scalar, trim=False)
    if constraint == Text("octal") and scalar.plain and scalar.line is None:
        raise ValueError('is a Python number, whose base is lost, give a string like "0644"')
    if not (text := scalars.one_line(scalar)):
        raise ValueError("is empty, fill it in or remove it")
    return text


def _shape(value: Value) -> str:
    if isinstance(value, Scalar):
        return "empty" if value.is_null else "a single value"
    return "a list" if isinstance(value, Sequence) else "a mapping"
