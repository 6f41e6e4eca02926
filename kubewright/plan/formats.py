"""A report as text, Markdown or JSON."""

import dataclasses
import json
import re
from collections.abc import Callable, Sequence

from kubewright.plan import outline
from kubewright.plan.outline import Line, Quoted
from kubewright.plan.report import Report

#: In bytes. GitHub takes 65,536 characters in a comment, and a workflow may add some.
COMMENT_SIZE = 60_000
CUT = "\n*Cut to fit a comment. `kubewright plan` prints the rest.*\n"


def as_json(report: Report) -> str:
    return json.dumps(dataclasses.asdict(report), indent=2) + "\n"


def as_text(report: Report) -> str:
    text = f"{outline.title(report)}\n"
    for section in outline.sections(report):
        text += f"\n{_printable(''.join(section.title))}\n"
        for line in section.lines:
            text += f"{'    ' if line.nested else '  '}{_printable(''.join(line.parts))}\n"
            text += "".join(f"      {_printable(each)}\n" for each in line.diff)
    return text


def as_markdown(report: Report) -> str:
    pieces = [f"## {outline.title(report)}\n"]
    room = COMMENT_SIZE - len(pieces[0]) - len(CUT)
    for section in outline.sections(report):
        lines = [f"{'  ' * line.nested}- {_marked_up(line.parts)}\n{_fenced(line)}" for line in section.lines]
        lines[0] = f"\n### {_marked_up(section.title)}\n\n{lines[0]}"
        for line in lines:
            room -= len(line.encode())
            if room < 0 and not section.vital:
                return "".join(pieces) + CUT
            pieces.append(line)
    return "".join(pieces)


def _fenced(line: Line) -> str:
    """Indented, so that it belongs to the list's item and no line of it can be a quick action."""
    if not line.diff:
        return ""
    fence = "`" * max([2, *map(len, re.findall("`+", "\n".join(line.diff)))]) + "`"
    return "".join(f"{'  ' * (line.nested + 1)}{_printable(each)}\n" for each in (f"{fence}diff", *line.diff, fence))


def _marked_up(parts: Sequence[str]) -> str:
    return "".join(_code(part) if isinstance(part, Quoted) else part for part in parts)


def _code(text: str) -> str:
    """In a code span there is no link, mention, HTML or quick action."""
    text = _printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 or text != text.strip() or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _printable(text: str) -> str:
    """On one line, and with nothing that a terminal acts on."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


FORMATS: dict[str, Callable[[Report], str]] = {"text": as_text, "markdown": as_markdown, "json": as_json}
