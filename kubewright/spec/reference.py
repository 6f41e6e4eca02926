"""The reference of a cluster file's keys, as Markdown."""

import json
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Literal

from kubewright.spec import flags, kubelet, schema
from kubewright.spec.backends import NETWORK_KEYS, POOL_KEYS
from kubewright.spec.constraints import Between
from kubewright.spec.hints import Hint, hint_of, keys_of
from kubewright.spec.model import Network, Pool, Section, Spec

_WORDS = {str: "text", bool: "boolean", Path: "path", IPv4Address: "address", IPv4Network: "range"}
_ONLY_ON: dict[type[Section], dict[str, tuple[str, ...]]] = {Pool: POOL_KEYS, Network: NETWORK_KEYS}


def markdown() -> str:
    places: dict[type[Section], list[str]] = {}
    for where, section in _sections(Spec, ""):
        places.setdefault(section, []).append(where)
    tables = [_table(section, where) for section, where in places.items()]
    return "\n\n".join(["## Keys", *tables, *_reserved()]) + "\n"


def _sections(section: type[Section], where: str) -> Iterator[tuple[str, type[Section]]]:
    yield where.removeprefix("."), section
    for name, hint in keys_of(section).items():
        item, suffix = _item(hint)
        if item.is_section:
            yield from _sections(item.kind, f"{where}.{name}{suffix}")


def _item(hint: Hint) -> tuple[Hint, str]:
    if hint.kind is dict:
        return hint_of(hint.arguments[1]), ".NAME"
    return (hint_of(hint.arguments[0]), "[]") if hint.kind is tuple else (hint, "")


def _table(section: type[Section], places: list[str]) -> str:
    title = "Top level" if section is Spec else " and ".join(f"`{where}`" for where in places)
    lines = [f"### {title}", "", "| Key | Value | Default | Meaning |", "| --- | --- | --- | --- |"]
    for name, hint in keys_of(section).items():
        field = section.model_fields[name]
        only = _ONLY_ON.get(section, {}).get(name)
        meaning = f"{field.description}" + (f" On {' and '.join(f'`{end}`' for end in only)} only." if only else "")
        default = schema.default(field)
        shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        lines.append(
            f"| `{name}` | {_kind(hint)} | {'required' if schema.required(section, name) else shown} | {meaning} |"
        )
    return "\n".join(lines)


def _kind(hint: Hint) -> str:
    if hint.kind is tuple:
        return f"list of {_kind(_item(hint)[0])}"
    if hint.kind is dict or hint.is_section:
        return "mapping"
    if hint.kind is Literal:
        return ", ".join(f"`{choice}`" for choice in hint.arguments)
    if bounds := hint.constraint(Between):
        return f"{bounds.low} to {bounds.high:,}"
    return _WORDS.get(hint.kind, "number")


def _reserved() -> list[str]:
    lists = {**flags.RESERVED, "kubelet": kubelet.RESERVED.split()}
    rows = [f"| `{key}` | {', '.join(f'`{name}`' for name in sorted(names))} |" for key, names in lists.items()]
    lead = "kubewright's own wiring depends on these, so a file that sets one is refused."
    return ["## Reserved settings", lead, "\n".join(["| Under | Names |", "| --- | --- |", *rows])]
