"""Unified diffs of users' text for a plan, which ends up in logs and comments."""

import difflib
from itertools import takewhile

from kubewright.spec.record import public

CONTEXT = 2
#: Comparing takes quadratic time at worst.
MOST_LINES = 2000
HIDDEN_ONLY = "# Only a hidden value changes."


def between(old: str, new: str) -> tuple[str, ...]:
    """Empty if they are the same. Lines that start with `#` are remarks."""
    if old == new:
        return ()
    before, after = (_lines(public(text)) for text in (old, new))
    if before == after:
        return (HIDDEN_ONLY if public(old) == public(new) else "# Only the line break at its end changes.",)
    start = max(_alike(before, after) - CONTEXT, 0)
    end = max(_alike(before[start:][::-1], after[start:][::-1]) - 2 * CONTEXT, 0)
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    if before and after and max(len(before), len(after)) > MOST_LINES:
        return (f"# It changes from line {start + 1} on, over more than {MOST_LINES:,} lines.",)
    found = []
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT):
        (_, first, _, new_first, _), (_, _, last, _, new_last) = hunk[0], hunk[-1]
        found.append(f"@@ -{_range(start + first, last - first)} +{_range(start + new_first, new_last - new_first)} @@")
        for kind, at, to, new_at, new_to in hunk:
            found += [f"{' ' if kind == 'equal' else '-'}{line}" for line in before[at:to]]
            found += [f"+{line}" for line in after[new_at:new_to] if kind != "equal"]
    return tuple(found)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _alike(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, (a == b for a, b in zip(one, other, strict=False))))


def _range(first: int, count: int) -> str:
    return f"{first + bool(count)},{count}"
