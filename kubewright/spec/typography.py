"""What editors, chat programs and web pages put into text unseen, and how to tell the user."""

import re
import unicodedata
from typing import Any

from kubewright.spec.limits import MAX_DEPTH

ODD_SPACES = "\u00a0\u1680" + "".join(map(chr, range(0x2000, 0x2010))) + "\u202f\u205f\u2060\u3000\ufeff"
BLANKS = " \t\r\n" + ODD_SPACES
CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
CURLY = 'has curly quotes, which YAML takes for letters, type straight ones (")'
TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels, flatten it"

_ODD_SPACE = re.compile(f"[{ODD_SPACES}]")
_FALSE_SPACE = re.compile(f"(?:^-?|:)([{ODD_SPACES}])")
_CURLY_PAIR = re.compile(f"[{CURLY_QUOTES}]([^{CURLY_QUOTES}\\\\]*)[{CURLY_QUOTES}]")


def named(character: str) -> str:
    name = {"\t": "tab", "\n": "line break"}.get(character) or unicodedata.name(character, "control character")
    return f"{name.lower()} (U+{ord(character):04X})"


def false_space(plain: str) -> str | None:
    """The message for a space that YAML took for a letter where it looks like indentation or a separator."""
    found = _FALSE_SPACE.search(plain)
    return _retype(found[1]) if found else None


def without_curly_quotes(plain: str) -> str | None:
    """What stands between curly quotes, if the text is in them."""
    if found := _CURLY_PAIR.fullmatch(plain):
        return found[1]
    if plain and (plain[0] in CURLY_QUOTES or plain[-1] in CURLY_QUOTES):
        raise ValueError(CURLY)
    return None


def explain(error: Any, lines: list[str]) -> tuple[int, str]:
    """The line and the message for a `MarkedYAMLError`. It quotes nothing, as the line may hold a secret."""
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [max(0, min(number, len(lines) - 1)) for number in marks]
    if "nesting depth" in str(error.problem):  # The scanner's own limit, met while it looks ahead.
        return numbers[0] + 1, TOO_DEEP
    if lines[numbers[0]].lstrip().startswith("```"):
        return numbers[0] + 1, "has a Markdown fence (```), delete that line"
    # A false space joins two lines, and the parser stumbles on the second.
    for number in (*numbers, max(0, numbers[0] - 1)):
        line = lines[number].partition(" #")[0]
        if re.match(r"[ -]*\t", line) or ("\t" in line and "\\t" in str(error.problem)):
            return number + 1, "has a tab where YAML takes only spaces, indent with spaces"
        if line.lstrip().startswith("#"):
            continue
        if found := _ODD_SPACE.search(line):
            return number + 1, _retype(found[0])
        if any(quote in line for quote in CURLY_QUOTES):
            return number + 1, CURLY
    context = error.context or ""
    if "quoted scalar" in context and "escape" in str(error.problem):
        return numbers[0] + 1, "has a backslash that starts no YAML escape, use single quotes"
    if "quoted scalar" in context:
        return numbers[-1] + 1, "has a quote that is never closed, close it"
    if "simple key" in context:
        return numbers[-1] + 1, "is not `key: value`, put a colon and a space after the key"
    if "alias" in context or "anchor" in context:
        return numbers[0] + 1, "has a value that starts with * or &, put it in quotes"
    if "flow" in context:
        return numbers[-1] + 1, f"is not valid YAML ({error.problem}), check the brackets and commas from this line on"
    fix = "check the indentation here and above, put a space after each key's colon, and quote values with symbols"
    return numbers[0] + 1, f"is not valid YAML ({error.problem}), {fix}"


def _retype(space: str) -> str:
    return f"has a {named(space)} that YAML takes for a letter, retype the line's spaces"
