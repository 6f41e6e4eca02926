"""Texts as Kubernetes reads them. Each function returns None for one that it would refuse."""

import re
from fractions import Fraction

_NUMBER = r"(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})"
_SUFFIXES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": Fraction(1)}
_SUFFIXES |= {name: Fraction(1000**power) for power, name in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{name}i": Fraction(1024**power) for power, name in enumerate("KMGTPE", 1)}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TRUE, _FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")


def quantity(text: object) -> Fraction | None:
    found = re.fullmatch(rf"([+-]?{_NUMBER}(?:[eE][+-]?[0-9]{{1,2}}$)?)({'|'.join(_SUFFIXES)})", str(text))
    return Fraction(found[1]) * _SUFFIXES[found[2]] if found else None


def percentage(text: str) -> float | None:
    return float(text[:-1]) if re.fullmatch(rf"[+-]?{_NUMBER}%", text) else None


def seconds(text: str) -> float | None:
    part = rf"({_NUMBER})({'|'.join(_SECONDS)})"
    if not re.fullmatch(rf"[+-]?(?:0|(?:{part})+)", text):
        return None
    total = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(part, text))
    return -total if text.startswith("-") else total


def boolean(text: str) -> bool | None:
    return text in _TRUE if text in _TRUE + _FALSE else None
