"""Carries a decision's effects from the program to `kubewright plan`, as a line of the preview's log."""

import base64
import zlib

import msgspec

from kubewright.lifecycle.decision import Effects

#: Set by `kubewright plan` for its preview.
PLANNING = "KUBEWRIGHT_PLANNING"
PREFIX = "kubewright-effects:"


def encode(cluster: str, effects: Effects) -> str:
    """Packed, since the engine would take parts of a user's text for its own colour codes."""
    return PREFIX + base64.b64encode(zlib.compress(msgspec.json.encode((cluster, effects)))).decode()


def decode(line: str) -> tuple[str, Effects]:
    packed = base64.b64decode(line.removeprefix(PREFIX))
    return msgspec.json.decode(zlib.decompress(packed), type=tuple[str, Effects])
