"""What crosses the operator's link, to hosts that share no file with it or with each other."""

import json
import tempfile
from pathlib import Path

from benchmarks import baseline, engine
from benchmarks.figures import Figures
from kubewright.backends.local.process import run
from tests.support.stack import Stack
from tests.support.yard import USER, Yard


def measure(figures: Figures) -> None:
    for controllers, workers in ((1, 0), (3, 10)):
        with tempfile.TemporaryDirectory() as folder, Yard(Path(folder), "link", "10.214.41.0/24") as yard:
            figures.add(f"link: {controllers} + {workers}", _created(yard, controllers, workers) / 2**20)


def _created(yard: Yard, controllers: int, workers: int) -> int:
    pools = {}
    for role, count in (("control-plane", controllers), ("worker", workers)):
        for key in range(count):
            yard.boot(f"{role}-{key}")
        pools[role] = {"role": role, "hosts": {str(key): yard.host(f"{role}-{key}") for key in range(count)}}
    baseline.on_all([*yard.addresses], lambda name: yard.run(name, "cloud-init status --wait >/dev/null || true"))
    ssh = {"user": USER, "key_file": str(yard.key_file), "vip": str(yard.site.network[5])}
    stack = Stack(yard.folder / "project", "link", {"ssh": ssh, "addons": {"metrics_server": False}, "pools": pools})
    before = _bytes(yard)
    engine.watch(stack, "up")
    return _bytes(yard) - before


def _bytes(yard: Yard) -> int:
    """In both directions."""
    [link] = json.loads(run("ip", "-json", "-stats", "link", "show", yard.site.hub))
    return sum(link["stats64"][direction]["bytes"] for direction in ("tx", "rx"))
