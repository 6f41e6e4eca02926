"""The reference of a cluster file's keys, as Markdown."""

import json
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Literal

from kubewright.spec import etcd_flags, flags, kube_proxy, kubelet, schema
from kubewright.spec.backends import NETWORK_KEYS, POOL_KEYS
from kubewright.spec.constraints import Between
from kubewright.spec.hints import Hint, keys_of, sections
from kubewright.spec.model import Network, Spec
from kubewright.spec.pool_keys import Pool
from kubewright.spec.section import Section

_WORDS = {str: "text", bool: "boolean", Path: "path", IPv4Address: "address", IPv4Network: "range"}
_ONLY_ON: dict[type[Section], dict[str, tuple[str, ...]]] = {Pool: POOL_KEYS, Network: NETWORK_KEYS}


def markdown() -> str:
    places: dict[type[Section], list[str]] = {}
    for where, section in sections():
        places.setdefault(section, []).append(where)
    tables = [_table(section, where) for section, where in places.items()]
    return "\n\n".join(["## Keys", *tables, *_reserved()]) + "\n"


def _table(section: type[Section], places: list[str]) -> str:
    title = "Top level" if section is Spec else " and ".join(f"`{where}`" for where in places)
    lines = [f"### {title}", "", "| Key | Value | Default | Meaning |", "| --- | --- | --- | --- |"]
    for name, hint in keys_of(section).items():
        description = section.__dataclass_fields__[name].metadata["description"]
        only = _ONLY_ON.get(section, {}).get(name)
        meaning = description + (f" On {' and '.join(f'`{end}`' for end in only)} only." if only else "")
        default = schema.default(section, name)
        shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        shown = "required" if schema.required(section, name) else shown
        lines.append(f"| `{name}` | {_kind(hint)} | {shown} | {meaning} |")
    return "\n".join(lines)


def _kind(hint: Hint) -> str:
    if hint.kind is tuple:
        return f"list of {_kind(hint.item)}"
    if hint.kind is dict or hint.is_section:
        return "mapping"
    if hint.kind is Literal:
        return ", ".join(f"`{choice}`" for choice in hint.arguments)
    if hint.arguments == (int, str):
        return "number or percentage"
    if bounds := hint.constraint(Between):
        return f"{bounds.low} to {bounds.high:,}"
    return _WORDS.get(hint.kind, "number")


def _reserved() -> list[str]:
    lists = {**flags.RESERVED, "kubelet": kubelet.RESERVED.split()}
    lists |= {"etcd.flags": [*etcd_flags.RESERVED, *etcd_flags.HARMFUL], "kube_proxy": [*kube_proxy.RESERVED]}
    rows = [f"| `{key}` | {', '.join(f'`{name}`' for name in sorted(names))} |" for key, names in lists.items()]
    lead = "kubewright's own wiring depends on these, so a file that sets one is refused."
    return ["## Reserved settings", lead, "\n".join(["| Under | Names |", "| --- | --- |", *rows])]
