"""Recognises a private key in a user's text or file."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.base.placeholders import HIDDEN as HIDDEN
from kubewright.base.placeholders import Secret

#: The way to a value: the keys of mappings and the positions in lists.
Place = tuple[str | int, ...]

_LABEL = r"[A-Z0-9\s]{1,60}PRIVATE\s+KEY(?:\s+BLOCK)?"
_BEGIN = f"---- ?BEGIN{_LABEL} ?-{{4,5}}"
#: A heading alone is no key: scripts search for it, and charts show it as an example.
_TEXT = re.compile(
    rf"{_BEGIN}(?s:(?!----).){{0,600}}?(?=[0-9A-Z+/\\]*[a-z])(?=[0-9a-z+/\\]*[A-Z])[A-Za-z0-9+/\\]{{40}}"
    r"|PuTTY-User-Key-File-\d: [\w@.-]+(?:\s|\\+[rn])+Encryption:|AGE-SECRET-KEY-1[0-9A-Z]{58}"
)
#: All of such a key, or as much as there is of one that was cut off.
_WHOLE_TEXT = re.compile(
    rf"-?{_BEGIN}.*?(?:END{_LABEL} ?-{{4,5}}|\Z)|PuTTY-User-Key-File-\d: .*?(?:Private-MAC: \w+|\Z)"
    r"|AGE-SECRET-KEY-1[0-9A-Z]+",
    re.DOTALL,
)
_BINARY = re.compile(
    r"openssh-key-v1\x00|\x30(?:[\x00-\x80]|\x81.|\x82..)\x02\x01(?:"
    r"\x00\x02[\x81\x82]"  # PKCS#1
    r"|\x01\x04[\x20\x30\x42]"  # SEC 1
    r"|[\x00\x01]\x30.\x06(?:.\x2a\x86\x48|\x03\x2b\x65)"  # PKCS#8
    r"|\x03\x30.*\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01[\x01\x02])",  # PKCS#12 with a key's bag
    re.DOTALL,
)
_BREAK = r"(?:\s|\\+[rn])++"
_LETTER = "[A-Za-z0-9+/]"
_BASE64 = re.compile(rf"{_LETTER}{{40,}}+(?:(?:{_BREAK}{_LETTER}{{40,}}+)++(?:{_BREAK}{_LETTER}++)?)?=*")
#: A key in a kubeconfig in a Secret's data is encoded twice.
_ENCODINGS = 3
#: An Ed25519 key in binary.
_SHORTEST = 48


def line_of(content: str | bytes) -> int | None:
    """The line of a private key in it, or None if it has none."""
    if len(content) < _SHORTEST:
        return None
    text = content.decode("latin-1") if isinstance(content, bytes) else content
    if _BINARY.match(text):
        return 1
    text = text.replace("\0", "")  # UTF-16, as Windows writes it.
    start = _start(text, _ENCODINGS)
    return None if start is None else text.count("\n", 0, start) + 1


def within(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Each text below `value` that holds a key, and the value of each of a program's secrets."""
    if isinstance(value, Secret):
        yield place, value.value
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from within(item, (*place, name))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from within(item, (*place, index))
    elif isinstance(value, str) and line_of(value):
        yield place, value


def without(value: Any) -> Any:
    """A copy with `HIDDEN` for each text that holds a key."""
    if isinstance(value, Mapping):
        return {name: without(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [without(item) for item in value]
    return HIDDEN if isinstance(value, Secret) or (isinstance(value, str) and line_of(value)) else value


def hide(text: str, instead: str = HIDDEN) -> str:
    """Takes the keys out of a message or a log, and leaves the rest."""
    text = _WHOLE_TEXT.sub(instead, text)
    return _BASE64.sub(lambda run: instead if _encodes_one(run[0], _ENCODINGS) else run[0], text)


def _start(text: str, encodings: int) -> int | None:
    if found := _TEXT.search(text):
        return found.start()
    runs = _BASE64.finditer(text) if encodings else ()
    return next((run.start() for run in runs if _encodes_one(run[0], encodings)), None)


def _encodes_one(run: str, encodings: int) -> bool:
    if run.islower():  # A digest or a path.
        return False
    letters = re.sub(f"{_BREAK}|=", "", run)
    for skipped in range(4):  # Letters of other text may stick to its start.
        rest = letters[skipped:]
        text = base64.b64decode(rest[: len(rest) // 4 * 4]).decode("latin-1")
        if _BINARY.match(text) or _start(text.replace("\0", ""), encodings - 1) is not None:
            return True
    return False
