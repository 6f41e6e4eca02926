"""Runs the benchmark's parts, and prints the table. Parts that run together give ratios."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import cloud, clusters, kubeadm, link, pools
from benchmarks.figures import Figures
from tests.support import host

PARTS = ("small", "kubeadm", "single", "large", "link", "pools", "previews", "lab")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--output", type=Path, default=Path(".kubewright/bench"))
    options = parser.parse_args()
    os.environ["KUBEWRIGHT_OFFLINE"] = "1"
    options.output.mkdir(parents=True, exist_ok=True)
    figures = Figures(options.output / "samples.json")

    def runs(part: str) -> range:
        return range(options.runs if part in options.parts else 0)

    in_turns: dict[str, Callable[[Figures], None]] = {
        "small": partial(clusters.small, picture=options.output / "timeline.svg"),
        "kubeadm": kubeadm.measure,
        "single": clusters.single,
        "large": clusters.large,
    }
    host.prepare()
    try:
        for _ in range(options.runs):  # In turns, so that a machine whose speed drifts favours neither.
            for part in (part for part in in_turns if part in options.parts):
                in_turns[part](figures)
        if runs("link"):  # These two count bytes, or repeat their work themselves.
            link.measure(figures)
        if runs("pools"):
            pools.measure(figures)
        for _ in runs("previews"):
            for nodes in (100, 1000):
                clusters.preview(figures, nodes)
        if runs("previews"):
            for nodes in (50, 100, 200):  # Once, and no larger: the time grows with the square.
                clusters.preview(figures, nodes, discarded_checkpoints=True)
        if runs("lab"):
            cloud.measure(figures, options.runs, options.output / "timeline-lab.svg")
    finally:
        (options.output / "figures.md").write_text(figures.table() + "\n")
        print(f"\n{figures.table()}\n\nThe samples and the timelines are in {options.output}.")


if __name__ == "__main__":
    main()
