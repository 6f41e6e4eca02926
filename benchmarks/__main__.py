"""Runs the benchmark's parts, and prints the table. Parts that run together give ratios."""

import argparse
import os
from pathlib import Path

from benchmarks import cloud, clusters, floor
from benchmarks.figures import Figures
from benchmarks.kubeadm import Kubeadm
from tests.support import host

PARTS = ("small", "floor", "kubeadm", "large", "previews", "lab")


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

    host.prepare()
    try:
        for _ in range(options.runs):  # In turns, so that a machine whose speed drifts favours neither.
            if "small" in options.parts:
                clusters.small(figures, options.output / "timeline.svg")
            if "large" in options.parts:
                clusters.large(figures)
        if runs("floor") or runs("kubeadm"):
            with clusters.measured_stack(3) as stack:
                stack.up()
                for _ in runs("floor"):
                    floor.measure(figures, stack)
                if runs("kubeadm"):
                    kubeadm = Kubeadm(stack)
                    for _ in runs("kubeadm"):
                        kubeadm.measure(figures)
        for _ in runs("previews"):
            for nodes in (100, 1000):
                clusters.preview(figures, nodes)
        if runs("previews"):
            for nodes in (50, 100, 200):  # Once, and no larger: the time grows with the square.
                clusters.preview(figures, nodes, discarded_checkpoints=True)
        if runs("lab"):
            cloud.measure(figures, options.runs)
    finally:
        (options.output / "figures.md").write_text(figures.table() + "\n")
        print(f"\n{figures.table()}\n\nThe samples and the timeline are in {options.output}.")


if __name__ == "__main__":
    main()
