"""YAML that is meant for Helm or Kubernetes, with the types that they would read."""

import math
import re

import yaml

from kubewright.spec.problems import quoted

#: Resolves no types: every scalar is text.
TEXT_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader

_MEANINGS = {"": None, "~": None, "null": None, "y": True, "yes": True, "true": True, "on": True}
_MEANINGS |= dict.fromkeys(("n", "no", "false", "off"), False)
_WORDS = {form: meaning for word, meaning in _MEANINGS.items() for form in (word, word.title(), word.upper())}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_MAX_DIGITS = 100


def plain(text: str) -> str | int | float | bool | None:
    """A scalar without quotes, by the YAML 1.1 of their Go library: `on` is true, `0644` is 420, a date is text."""
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{quoted(text)} is a number that JSON cannot hold, quote it")
    if text[0] not in "+-.0123456789" or len(text) > _MAX_DIGITS:
        return text
    digits = text.replace("_", "")
    if whole := _INTEGER.fullmatch(digits):
        return int(digits, 8 if whole["octal"] else 0)
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text
