"""kubewright's own work on local clusters."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import engine, floor, timeline
from benchmarks.figures import Figures, busy
from kubewright.backends.local import cgroups
from kubewright.backends.local.container import Container
from kubewright.backends.local.site import Site
from tests.support.stack import Stack, local_stack

NAME = "bench"
REST_SECONDS = 10


@contextlib.contextmanager
def measured_stack(workers: int, controllers: int = 3, **more: Any) -> Iterator[Stack]:
    """Without metrics-server, which neither the floor nor kubeadm has."""
    pools = {
        "control": {"role": "control-plane", "count": controllers},
        "workers": {"role": "worker", "count": workers},
    }
    cluster = {"local": {}, "addons": {"metrics_server": False}, "pools": pools, **more}
    with tempfile.TemporaryDirectory(prefix="kubewright-bench-") as folder, local_stack(folder, NAME, cluster) as stack:
        yield stack


def small(figures: Figures, picture: Path) -> None:
    with measured_stack(3) as stack:
        timeline.draw(_create(figures, stack, ""), stack, picture)
        before = _logins(stack)
        for verb in ("up", "preview"):
            engine.watch(stack, verb, "--expect-no-changes").record(figures, verb)
        figures.add("SSH connections with no change", sum(_since(before, stack).values()))
        _empty_program(figures)
        _add_worker(figures, stack, "")
        stack.cluster["pools"]["workers"]["count"] -= 1
        figures.add("remove a worker", engine.watch(stack, "up").seconds)
        floor.measure(figures, stack, "floor")
        figures.add("destroy", engine.watch(stack, "destroy").seconds)


def single(figures: Figures) -> None:
    with measured_stack(0, controllers=1) as stack:
        engine.watch(stack, "up").record(figures, "create, single")
        stack.read_outputs()
        floor.measure(figures, stack, "floor, single")


def large(figures: Figures) -> None:
    with measured_stack(47) as stack:
        _create(figures, stack, ", large")
        engine.watch(stack, "up", "--expect-no-changes").record(figures, "up, large")
        _add_worker(figures, stack, ", large")


def preview(figures: Figures, nodes: int, discarded_checkpoints: bool = False) -> None:
    """Of a new stack: no state of that size can be built here."""
    with measured_stack(nodes - 3, network={"nodes": "10.215.0.0/20", "pods": "10.128.0.0/12"}) as stack:
        if discarded_checkpoints:
            stack.env["PULUMI_SKIP_CHECKPOINTS"] = "false"
        name = f"preview {nodes}{', building checkpoints' * discarded_checkpoints}"
        engine.watch(stack, "preview").record(figures, name)


def _create(figures: Figures, stack: Stack, size: str) -> engine.Run:
    created = engine.watch(stack, "up")
    spent = _spent_by_node()
    stack.read_outputs()
    created.record(figures, f"create{size}")
    [state] = stack.folder.glob(f"state/.pulumi/stacks/*/{NAME}.json")
    figures.add(f"create{size}: state KiB", state.stat().st_size / 1024)
    resources = engine.resources(stack)
    figures.add(f"create{size}: resources", len(resources))
    logins = _logins(stack)
    for role in ("control-plane", "worker"):
        nodes = stack.nodes(role)
        own = [each for each in resources if f"/{nodes[0]}/" in each["urn"]]
        if all(spent.values()):
            figures.add(f"create{size}: processor seconds in {role} nodes", sum(spent[node] for node in nodes))
        figures.add(f"create{size}: resources per {role} node", len(own))
        figures.add(f"create{size}: state KiB per {role} node", len(json.dumps(own, separators=(",", ":"))) / 1024)
        figures.add(
            f"create{size}: SSH connections per {role} node", sum(logins[node] - 1 for node in nodes) / len(nodes)
        )
    return created


def _site() -> Site:
    site = Site.named(NAME)
    assert site
    return site


def _spent_by_node() -> dict[str, float]:
    return {it.settings["name"]: _processor_seconds(it) for it in _site().machines() if isinstance(it, Container)}


def _processor_seconds(container: Container) -> float:
    """Since it was switched on. 0 where cgroup v1 does not count them."""
    counters = (group / "cpuacct.usage" for group in cgroups.planned(container.netns))
    return next((int(counter.read_text()) / 1e9 for counter in counters if counter.exists()), 0)


def _add_worker(figures: Figures, stack: Stack, size: str) -> None:
    before, others = _logins(stack), stack.nodes("worker")
    figures.add(f"at rest{size}: percent of a core", _at_rest())
    stack.cluster["pools"]["workers"]["count"] += 1
    earlier = _spent_by_node()
    engine.watch(stack, "up").record(figures, f"add a worker{size}")
    later = _spent_by_node()
    if all(earlier.values()):
        spent = sum(later[node] - earlier[node] for node in earlier)
        figures.add(f"add a worker{size}: processor seconds in the other nodes", spent)
    since = _since(before, stack)
    figures.add(f"add a worker{size}: SSH connections to other workers", sum(since[node] for node in others))


def _at_rest() -> float:
    before = busy()
    time.sleep(REST_SECONDS)
    return (busy() - before) / REST_SECONDS * 100


def _empty_program(figures: Figures) -> None:
    with tempfile.TemporaryDirectory(prefix="kubewright-bench-") as folder:
        stack = Stack(folder, "empty", {})
        (stack.folder / "__main__.py").write_text("import pulumi\n")
        engine.watch(stack, "up")
        for verb in ("preview", "up"):
            figures.add(f"empty {verb}", engine.watch(stack, verb).seconds)


def _logins(stack: Stack) -> dict[str, int]:
    """By each node's sshd, with the one that asks."""
    with ThreadPoolExecutor(8) as threads:
        return dict(zip(stack.nodes(), threads.map(stack.logins, stack.nodes()), strict=True))


def _since(before: dict[str, int], stack: Stack) -> dict[str, int]:
    return {node: count - before[node] - 1 for node, count in _logins(stack).items()}
