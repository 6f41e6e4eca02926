"""The JSON Schema of a cluster file, for editors. It knows shapes; the loader knows the rules.

Any file may be a base or build on one. So a key may be left out, or be null to take an inherited one out.
"""

import functools
import json
from dataclasses import MISSING
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any, Literal

from kubewright.spec.binding import SHORT_FORMS
from kubewright.spec.constraints import Between, Text, TypeByKey
from kubewright.spec.hints import Hint, hint_of, keys_of, sections, without_default
from kubewright.spec.model import Spec
from kubewright.spec.section import Section

Schema = dict[str, Any]
_SCALARS: dict[object, Schema] = {
    # The loader keeps `nodes: [1, 2]` and `audit: true` as the text that was typed.
    str: {"type": ["string", "number", "boolean"]},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Path: {"type": "string"},
    IPv4Address: {"type": "string", "format": "ipv4"},
    IPv4Network: {"type": "string", "pattern": r"^([0-9]{1,3}\.){3}[0-9]{1,3}/[0-9.]+$"},
}


def json_schema() -> Schema:
    definitions: dict[str, Schema] = {}
    whole = _section(Spec, definitions)
    whole["properties"]["extends"]["type"] = ["string", "array"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kubewright cluster file",
        **whole,
        "type": "object",
        "definitions": dict(sorted(definitions.items())),
    }


def required(section: type[Section], name: str) -> bool:
    return name in without_default(section) and (section, name) != (Spec, "name")


def default(section: type[Section], name: str) -> Any:
    """The default as a file would give it, or None if it says nothing."""
    value = section.__dataclass_fields__[name].default
    silent = isinstance(value, Section) or value in (MISSING, "", ())
    return None if silent else json.loads(json.dumps(value, default=str))


def _section(section: type[Section], definitions: dict[str, Schema]) -> Schema:
    properties = {}
    for name, hint in keys_of(section).items():
        properties[name] = {**section.__dataclass_fields__[name].metadata, **_or_null(_value(hint, definitions))}
        if (value := default(section, name)) is not None:
            properties[name]["default"] = value
    needed = [name for name in properties if required(section, name) and section in _in_lists()]
    types = ["object", *(["string"] if section in SHORT_FORMS else []), *([] if needed else ["null"])]
    shape = {"type": types, "additionalProperties": False, "properties": properties}
    return {**shape, "required": needed} if needed else shape


def _value(hint: Hint, definitions: dict[str, Schema]) -> Schema:
    if hint.is_section:
        return _defined(hint.kind.__name__, _section(hint.kind, definitions), definitions)
    if by_key := hint.constraint(TypeByKey):
        known = {name: _or_null(_value(hint_of(kind), definitions)) for name, kind in sorted(by_key.types.items())}
        shape = {"type": ["object", "null"], "additionalProperties": False, "properties": known}
        return _defined("Kubelet", shape, definitions)
    if hint.kind is dict:
        names, items = map(hint_of, hint.arguments)
        shape = {"type": ["object", "null"], "additionalProperties": _or_null(_value(items, definitions))}
        return {**shape, "propertyNames": _value(names, definitions)} if names.kind is Literal else shape
    if hint.kind in (tuple, list):
        return {"type": "array", "items": _value(hint.item, definitions)}
    if hint.kind is Literal:
        return {"enum": list(hint.arguments)}
    if hint.kind is Any:
        return {}
    if hint.constraint(Text) == Text("octal"):
        return {"type": ["string", "integer"]}
    bounds = hint.constraint(Between)
    return {**_SCALARS[hint.kind], **({"minimum": bounds.low, "maximum": bounds.high} if bounds else {})}


@functools.cache
def _in_lists() -> set[type[Section]]:
    """A list is replaced whole, so no other file can complete its items."""
    return {section for where, section in sections() if "[]" in where}


def _or_null(shape: Schema) -> Schema:
    if "enum" in shape:
        return {**shape, "enum": [*shape["enum"], None]}
    types = shape.get("type", "null")
    return shape if "null" in types else {**shape, "type": [*([types] if isinstance(types, str) else types), "null"]}


def _defined(name: str, shape: Schema, definitions: dict[str, Schema]) -> Schema:
    definitions[name] = shape
    return {"allOf": [{"$ref": f"#/definitions/{name}"}]}  # Draft 7 ignores a description beside a bare $ref.
