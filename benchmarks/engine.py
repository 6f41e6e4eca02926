"""One Pulumi command, watched: its time, its peak memory, and when each resource's step began and ended."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.figures import OPERATOR, Figures, busy
from tests.support.stack import Stack

TICK = 0.05
TICKS_PER_MEMORY_SAMPLE = 20


@dataclass
class Run:
    seconds: float = 0
    #: The resident sets of the engine, the program, the plugins and the steps together.
    peak_mib: float = 0
    #: Processor time: of the whole machine, and of the engine alone until the last sample.
    busy_seconds: float = 0
    engine_seconds: float = 0
    #: Of the engine, the program, the plugins and the steps.
    operator_seconds: float = 0
    #: By the engine, until the last sample. Nearly all of it is state.
    written_mib: float = 0
    #: By URN, for steps that did work: seconds since the command began.
    began: dict[str, float] = field(default_factory=dict)
    ended: dict[str, float] = field(default_factory=dict)

    def record(self, figures: Figures, name: str) -> None:
        figures.add(name, self.seconds)
        figures.add(f"{name}: processor seconds", self.busy_seconds)
        figures.add(f"{name}: {OPERATOR}", self.operator_seconds)
        figures.add(f"{name}: of those, the engine's", self.engine_seconds)
        figures.add(f"{name}: MiB written by the engine", self.written_mib)
        figures.add(f"{name}: peak MiB", self.peak_mib)


def watch(stack: Stack, verb: str, *options: str) -> Run:
    stack.write(stack.cluster)
    events, output = stack.folder / "events.jsonl", stack.folder / "output.txt"
    events.write_text("")
    unasked = [] if verb == "preview" else ["--yes", "--skip-preview"]
    command = ["pulumi", "--non-interactive", verb, *unasked, *options, "--event-log", str(events)]
    env = stack.env | {"PULUMI_DEBUG_COMMANDS": "true"}  # Without it there is no --event-log.
    run, start, ticks, partial, busy_before = Run(), time.monotonic(), 0, b"", busy()
    children_before = sum(os.times()[2:4])
    with (
        output.open("w") as printed,
        events.open("rb") as log,
        subprocess.Popen(command, cwd=stack.folder, env=env, stdout=printed, stderr=printed) as process,
    ):
        running = True
        while running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TICK)
            running, ticks, run.seconds = process.returncode is None, ticks + 1, time.monotonic() - start
            # The engine's own timestamps are whole seconds.
            *lines, partial = (partial + log.read()).split(b"\n") if verb == "up" else [b""]
            for line in lines:
                _note(run, json.loads(line))
            if running and ticks % TICKS_PER_MEMORY_SAMPLE == 0:
                _sample(run, process.pid)
    run.busy_seconds, run.operator_seconds = busy() - busy_before, sum(os.times()[2:4]) - children_before
    if process.returncode:
        said = output.read_text()
        raise RuntimeError(f"`pulumi {verb}` failed:\n{said[max(said.find('Diagnostics:'), 0) :]}")
    return run


def resources(stack: Stack) -> list[dict[str, Any]]:
    return list(json.loads(stack.state())["deployment"]["resources"])


def _note(run: Run, event: dict[str, dict[str, dict[str, str]]]) -> None:
    for kind, times in (("resourcePreEvent", run.began), ("resOutputsEvent", run.ended)):
        step = event.get(kind, {}).get("metadata")
        if step and step["op"] != "same" and not step["type"].startswith(("kubewright:", "pulumi:")):
            times[step["urn"]] = run.seconds


def _sample(run: Run, pid: int) -> None:
    resident = 0
    with contextlib.suppress(psutil.Error):
        engine = psutil.Process(pid)
        run.engine_seconds = sum(engine.cpu_times()[:2])
        run.written_mib = max(run.written_mib, _written(pid) / 2**20)
        for member in _family(pid):
            with contextlib.suppress(psutil.Error):
                resident += psutil.Process(member).memory_info().rss
    run.peak_mib = max(run.peak_mib, resident / 2**20)


def _written(pid: int) -> int:
    """By thread: the process's own count takes in each child that has ended."""
    total = 0
    for counters in Path(f"/proc/{pid}/task").glob("*/io"):
        with contextlib.suppress(OSError):
            total += int(counters.read_text().partition("wchar:")[2].split()[0])
    return total


def _family(pid: int) -> Iterator[int]:
    """psutil would read every process of every node to find the children, and take a share of what is measured."""
    yield pid
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                for child in (thread / "children").read_text().split():
                    yield from _family(int(child))
