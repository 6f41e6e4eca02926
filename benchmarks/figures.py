"""The samples of one benchmark run, and the table of ratios that they give."""

import contextlib
import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Target:
    title: str
    work: str
    against: str
    at_most: float
    #: Multiplies the ratio, to compare per node.
    scale: float = 1


TARGETS = (
    Target("Create 3 + 3, against the floor", "create", "floor", 2),
    Target("Create 3 + 3, against kubeadm", "create", "kubeadm", 0.5),
    Target("Preview with no change, against an empty program's", "preview", "empty preview", 3),
    Target("`up` with no change, against an empty program's", "up", "empty up", 3),
    Target("Add a worker to 3 + 47, against 3 + 3", "add a worker, large", "add a worker", 2),
    Target("Create 3 + 47, against 3 + 3, per node", "create, large", "create", 1, 6 / 50),
    Target("Destroy 3 + 3, against creating it", "destroy", "create", 0.3),
    Target("Preview of 1,000 nodes, against 100, both with PULUMI_SKIP_CHECKPOINTS", "preview 1000", "preview 100", 12),
)


def busy() -> float:
    """The processor seconds that this machine has spent so far."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.irq + times.softirq)


class Figures:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._samples: dict[str, list[float]] = {}

    def add(self, name: str, value: float) -> None:
        self._samples.setdefault(name, []).append(value)
        self._file.write_text(json.dumps(self._samples, indent=1))
        print(f"{name}: {value:,.1f}", flush=True)

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began, busy_before = time.monotonic(), busy()
        yield
        self.add(name, time.monotonic() - began)
        self.add(f"{name}: processor seconds", busy() - busy_before)

    def table(self) -> str:
        median = {name: statistics.median(values) for name, values in self._samples.items()}
        rows = ["| Work | Seconds | Against | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
        for target in TARGETS:
            if target.work in median and target.against in median:
                work, against = median[target.work], median[target.against]
                ratio = work / against * target.scale
                met = "yes" if ratio <= target.at_most else "**no**"
                rows.append(
                    f"| {target.title} | {work:.1f} | {against:.1f} | {ratio:.2f} | ≤ {target.at_most} | {met} |"
                )
        rows += ["", "| Figure | Median | Samples |", "|---|---|---|"]
        for name, values in self._samples.items():
            rows.append(f"| {name} | {median[name]:,.1f} | {'; '.join(f'{value:,.1f}' for value in values)} |")
        return "\n".join(rows)
