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
    #: None for a limit on the figure itself.
    against: str | None
    at_most: float


OPERATOR = "the operator's processor seconds"
TARGETS = (
    Target("Create 3 + 3, against kubeadm from bare machines", "create", "kubeadm", 0.8),
    Target("Create 3 + 3, against the floor", "create", "floor", 1.8),
    Target("Create one node, against its floor", "create, single", "floor, single", 1.8),
    Target("Create 3 + 3 in the lab, against a bare boot", "lab: create", "lab: bare boot", 3.5),
    Target("`up` with no change, against an empty program's", "up", "empty up", 2),
    Target("MiB of state written by a create of 3 + 47", "create, large: MiB written by the engine", None, 0.7 * 1024),
    Target("MiB over the operator's link for 3 + 10, against one controller", "link: 3 + 10", "link: 1 + 0", 1.3),
    Target(
        f"Add a worker to 3 + 47, against 3 + 3, in {OPERATOR}",
        f"add a worker, large: {OPERATOR}",
        f"add a worker: {OPERATOR}",
        1.5,
    ),
    Target("The engine for 1,000 workers in ten stacks, against 100 in one", "ten pools", "one pool", 12),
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
        rows = ["| Work | Figure | Against | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
        for target in TARGETS:
            against = median.get(target.against) if target.against else 1
            if (work := median.get(target.work)) and against:
                ratio = work / against
                met = "yes" if ratio <= target.at_most else "**no**"
                rows.append(
                    f"| {target.title} | {work:.1f} | {against:.1f} | {ratio:.2f} | ≤ {target.at_most:g} | {met} |"
                )
        rows += ["", "| Figure | Median | Samples |", "|---|---|---|"]
        for name, values in self._samples.items():
            rows.append(f"| {name} | {median[name]:,.1f} | {'; '.join(f'{value:,.1f}' for value in values)} |")
        return "\n".join(rows)
