"""A create as a picture: every step as a bar, and the chain that decided its length."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from benchmarks.engine import Run, resources
from tests.support.stack import Stack

LABELS, WIDTH, ROW = 210, 700, 13
CRITICAL, OTHER = "#c2410c", "#94a3b8"


def draw(run: Run, stack: Stack, picture: Path) -> None:
    picture.write_text(svg(run, {each["urn"]: each.get("dependencies", []) for each in resources(stack)}))


def critical_path(run: Run, dependencies: Mapping[str, Sequence[str]]) -> list[str]:
    """From the step that ended last, back through whichever dependency ended last."""
    path: list[str] = []
    candidates: Sequence[str] = list(run.ended)
    while worked := [urn for urn in candidates if urn in run.ended]:
        # Steps that run nothing end in the same tick, and then the later in the log is the later.
        path.append(max(reversed(worked), key=run.ended.__getitem__))
        candidates = dependencies.get(path[-1], ())
    return path[::-1]


def svg(run: Run, dependencies: Mapping[str, Sequence[str]]) -> str:
    critical, scale = set(critical_path(run, dependencies)), WIDTH / run.seconds
    rows: dict[str, list[str]] = {}
    for urn in sorted(run.ended, key=run.began.__getitem__):
        if "tls:" in urn.split("::")[2]:
            rows.setdefault("keys and certificates", []).append(urn)
        elif run.ended[urn] - run.began[urn] > 0.3:
            rows[urn.rpartition("::")[2].partition("/")[2]] = [urn]
    height = (len(rows) + 3) * ROW
    parts = [f'<rect width="{LABELS + WIDTH + 20}" height="{height}" fill="white"/>']
    for second in range(0, int(run.seconds) + 1, 10):
        x = LABELS + second * scale
        parts.append(f'<path d="M{x:.0f} {ROW + 3}V{height}" stroke="#e2e8f0"/>')
        parts.append(f'<text x="{x:.0f}" y="{ROW}" text-anchor="middle">{second} s</text>')
    for number, (label, urns) in enumerate(rows.items(), 2):
        began, ended = min(map(run.began.__getitem__, urns)), max(map(run.ended.__getitem__, urns))
        colour = CRITICAL if len(urns) == 1 and urns[0] in critical else OTHER
        parts.append(f'<text x="{LABELS - 6}" y="{number * ROW + 9}" text-anchor="end">{escape(label)}</text>')
        place = f'x="{LABELS + began * scale:.0f}" y="{number * ROW}" width="{(ended - began) * scale:.0f}"'
        parts.append(f'<rect {place} height="{ROW - 3}" fill="{colour}"/>')
    frame = f'viewBox="0 0 {LABELS + WIDTH + 20} {height}" font-family="sans-serif" font-size="10"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
