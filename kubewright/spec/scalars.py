"""Reads typed text as the type that its field has. Each function raises ValueError with "cause, fix"."""

import os
import re
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from pathlib import Path

from kubewright.spec import typography
from kubewright.spec.problems import closest, quoted
from kubewright.spec.tree import Scalar

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,18})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,18})\.[0-9]{1,18}")
_NUMBER_LIKE = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|0[xob][0-9a-f_]+|[-+]?\.(inf|nan)")


def one_line(scalar: Scalar, trim: bool = True) -> str:
    text = scalar.text.strip(typography.BLANKS) if trim or scalar.plain else scalar.text
    if scalar.plain and (inner := typography.without_curly_quotes(text)) is not None:
        text = inner.strip(typography.BLANKS) if trim else inner
    if not text.isprintable():
        odd = next(character for character in text if not character.isprintable())
        raise ValueError(f"has a {typography.named(odd)} in it, retype the value on one line")
    return text


def verbatim(scalar: Scalar) -> str:
    if scalar.plain and typography.without_curly_quotes(scalar.text) is not None:
        raise ValueError(typography.CURLY)
    if re.search("[\ud800-\udfff]", scalar.text):
        raise ValueError("has half of a surrogate pair, type the character itself")
    return scalar.text


def boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise ValueError(f"{quoted(text)} is not a boolean, write true or false")
    return BOOLEANS[text.lower()]


def integer(text: str) -> int:
    if re.fullmatch("0[0-9]+", text):
        raise ValueError(f"{quoted(text)} could be octal or decimal, remove the leading zeros")
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not a whole number, write up to 19 digits and no unit")
    return int(text)


def decimal(text: str) -> float:
    if not (_INTEGER.fullmatch(text) or _DECIMAL.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not a number, write one like 0.9")
    return float(text)


def choice(text: str, choices: tuple[str, ...]) -> str:
    for known in choices:
        if known.lower() == text.lower():
            return known
    guess = closest(text, choices)
    raise ValueError(f"{quoted(text)} is not one of {' | '.join(choices)}, write {guess or 'one of them'}")


def address(text: str) -> IPv4Address:
    try:
        return IPv4Address(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an IPv4 address, write one like 10.0.0.5{_zeros(text)}") from None


def network(text: str) -> IPv4Network:
    try:
        typed = IPv4Interface(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an IPv4 range, write one like 10.0.0.0/24{_zeros(text)}") from None
    if "/" not in text:
        raise ValueError(f"{text} has no prefix length, add one ({text}/32 is that address alone)")
    if typed.ip != typed.network.network_address:
        raise ValueError(f"{text} is not the start of its range, write {typed.network}")
    return typed.network


def path(text: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(text)))


def untyped(scalar: Scalar) -> str | int | float | bool:
    """A value whose field has no known type: only the spellings that every reader takes the same way."""
    text = one_line(scalar, trim=False)
    if not scalar.plain or scalar.text[0] in typography.CURLY_QUOTES:
        return text
    if text.lower() in ("true", "false"):
        return boolean(text)
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    if text.lower() in BOOLEANS:
        raise ValueError(f"{text} could be text or a boolean, quote it or write true or false")
    if _NUMBER_LIKE.fullmatch(text.lower()):
        raise ValueError(f"{quoted(text)} could be text or a number, quote it or write the number plainly")
    return text


def _zeros(text: str) -> str:
    return " with no leading zeros" if re.search(r"(^|\.)0[0-9]", text) else ""
