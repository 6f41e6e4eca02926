"""The cluster file as the state records it, and what differs between two such records."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from kubewright.base import private_keys
from kubewright.spec.model import PoolFile, Spec

#: Keys whose files are public on the nodes. Any other file may be secret, or each operator's own.
PUBLIC_FILES = ("audit_policy", "ca_file", "trusted_cas", "source")
LONGEST_TEXT = 200


@dataclass(frozen=True)
class Setting:
    key: str
    old: Any
    new: Any


def recorded(spec: Spec) -> dict[str, Any]:
    """The same on every operator's machine, and with no secret."""
    return {key: _plain(key, value) for key, value in spec if key != "nodes"}


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, PoolFile) and value.secret:
        return {"path": value.path, "mode": value.mode, "secret": True}
    if isinstance(value, BaseModel):
        return {name: _plain(name, each) for name, each in value}
    if isinstance(value, Mapping):
        return {name: _plain(key, each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(key, each) for each in value]
    if isinstance(value, Path):
        return _digest(value.read_bytes()) if key in PUBLIC_FILES else "(a file)"
    if value is None or isinstance(value, int | float):
        return value
    text = re.sub(r"(?<=://)[^/@\s]+@", "***@", private_keys.without(str(value)))
    return _digest(text.encode()) if key in ("content", "before_join") and len(text) > LONGEST_TEXT else text


def _digest(content: bytes) -> str:
    return f"({len(content)} bytes, sha256 {hashlib.sha256(content).hexdigest()[:12]})"


def differences(old: Any, new: Any, key: str = "") -> Iterator[Setting]:
    """By dotted key. A section that comes or goes is one difference."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in sorted({*old, *new}):
            if name not in old and new[name] == []:  # A key that is new in this release, at its default.
                continue
            yield from differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        # A state of an earlier release may hold a key.
        yield Setting(key, private_keys.without(old), private_keys.without(new))
