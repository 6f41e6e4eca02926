"""The text of users' objects as the state records it, encrypted, so that a plan can show the lines that change."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from kubewright.spec.record import public

#: As JSON, for all objects together: the state is written anew at every step. The smallest come first.
MAX_BYTES = 256 * 1024
SECRET, TOO_LARGE = "# It is secret.\n", "# It is too large to record.\n"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """A script in a ConfigMap keeps its lines."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def render(objects: Mapping[str, Mapping[str, Any] | None]) -> str:
    """`objects` are by label, with None for a secret one."""
    texts = dict.fromkeys(sorted(objects), SECRET)
    room = MAX_BYTES
    for size, label in sorted((len(json.dumps(body)), label) for label, body in objects.items() if body):
        room -= size
        texts[label] = _text(objects[label]) if room >= 0 else TOO_LARGE
    return "".join(f"--- {label}\n{text}" for label, text in texts.items())


def parse(text: str) -> dict[str, str]:
    _, *parts = re.split(r"^--- (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _text(body: object) -> str:
    return yaml.dump(_masked(body), Dumper=_Dumper, width=1 << 20, allow_unicode=True).removesuffix("...\n")


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return public(value) if isinstance(value, str) else value
