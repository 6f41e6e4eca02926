"""The cluster file as the state records it."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubewright.base import private_keys
from kubewright.base.diagnosis import redact
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import PoolFile
from kubewright.spec.section import Section

#: Keys whose files are public on the nodes. Any other file may be secret, or each operator's own.
PUBLIC_FILES = ("audit_policy", "ca_file", "trusted_cas", "source")
LONGEST_TEXT = 200
#: What says where a value was written. Moving it to another file is no change.
LAYOUT = ("extends", "origins", "values_files")


def recorded(spec: Spec) -> dict[str, Any]:
    """The same on every operator's machine, and with no secret."""
    return {key: _plain(key, value) for key, value in vars(spec).items() if key not in ("nodes", *LAYOUT)}


def public(text: str) -> str:
    """Without what can be told for a secret: private keys, tokens, and logins in URLs."""
    return redact(_without_logins(text))


def _without_logins(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, PoolFile):
        # An empty `restart` is left out, so that a list of files is the same as in an earlier release's record.
        shown = ("path", "mode", "secret", "restart") if value.secret else vars(value)
        return {name: _plain(name, getattr(value, name)) for name in shown if name != "restart" or value.restart}
    if isinstance(value, Section):
        return {name: _plain(name, each) for name, each in vars(value).items() if name not in ("suffix", *LAYOUT)}
    if isinstance(value, Mapping):
        return {name: _plain(key, each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(key, each) for each in value]
    if isinstance(value, Path):
        return _digest(value.read_bytes()) if key in PUBLIC_FILES else "(a file)"
    if value is None or isinstance(value, int | float):
        return value
    text = _without_logins(private_keys.without(str(value)))
    return _digest(text.encode()) if key in ("content", "before_join") and len(text) > LONGEST_TEXT else text


def _digest(content: bytes) -> str:
    return f"({len(content)} bytes, sha256 {hashlib.sha256(content).hexdigest()[:12]})"
