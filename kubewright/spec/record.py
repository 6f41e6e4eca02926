"""The cluster file as the state records it."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubewright.base import private_keys
from kubewright.spec.model import PoolFile, Section, Spec

#: Keys whose files are public on the nodes. Any other file may be secret, or each operator's own.
PUBLIC_FILES = ("audit_policy", "ca_file", "trusted_cas", "source")
LONGEST_TEXT = 200


def recorded(spec: Spec) -> dict[str, Any]:
    """The same on every operator's machine, and with no secret."""
    return {key: _plain(key, value) for key, value in vars(spec).items() if key != "nodes"}


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, PoolFile) and value.secret:
        return {"path": value.path, "mode": value.mode, "secret": True}
    if isinstance(value, Section):
        return {name: _plain(name, each) for name, each in vars(value).items() if name != "suffix"}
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
