"""The engine's part of 1,000 workers: pools' stacks with the real graph and checkpoints, and steps that do nothing."""

import json
import shlex
import tempfile
from ipaddress import IPv4Network
from pathlib import Path
from unittest import mock

import pulumi

from benchmarks import engine
from benchmarks.figures import Figures
from kubewright import spec
from kubewright.components import NodePool
from kubewright.render import kubeconfig, pool_stacks, user_data
from kubewright.state.pool_stacks import PoolStatus, Published, SeenCluster, SeenPool
from kubewright.steps import observe_pools, registry
from tests.support.stack import CHECKOUT, VERSION, Stack

WORKERS, STACKS = 100, 10
#: For benchmarks, so nobody's. Nothing connects to them.
HOSTS = IPv4Network("198.18.0.0/16")
RESULTS = {
    "contact": {
        "arch": "amd64",
        "cgroup": 2,
        "container": False,
        "resolv_conf": "/etc/resolv.conf",
        "disk_id": "0" * 32,
    },
    "removed_hosts": {"attempt": 0, "not_cleaned": []},
    "smoke_test": {"warnings": []},
}
#: As long as a real one.
CERTIFICATE = "-----BEGIN CERTIFICATE-----\n" + f"{'A' * 64}\n" * 9 + "-----END CERTIFICATE-----\n"


def measure(figures: Figures) -> None:
    """The single stack runs in the middle of the ten."""
    runs = [_create(number) for number in range(STACKS + 1)]
    single = runs.pop(STACKS // 2)
    for name, done in (("one pool", [single]), ("ten pools", runs)):
        figures.add(name, sum(each.seconds for each in done))
        figures.add(f"{name}: the engine's processor seconds", sum(each.engine_seconds for each in done))
        figures.add(f"{name}: MiB written by the engine", sum(each.written_mib for each in done))


def _create(number: int) -> engine.Run:
    key = user_data.public_host_key("0" * 64)
    hosts = {str(it): {"address": str(HOSTS[256 * number + it + 1]), "host_key": key} for it in range(WORKERS)}
    keys = {"cluster": {}, "ssh": {"user": "ops"}, "pools": {f"p{number}": {"role": "worker", "hosts": hosts}}}
    with tempfile.TemporaryDirectory(prefix="kubewright-bench-") as folder:
        stack = Stack(folder, f"p{number}", keys, {"PYTHONPATH": str(CHECKOUT)})
        Path(folder, "__main__.py").write_text("from benchmarks import pools\n\npools.program()\n")
        return engine.watch(stack, "up")


def program() -> None:
    pool, first = pulumi.get_stack(), str(HOSTS[-2])
    keys = {"ssh": {}, "network": {"pods": "10.128.0.0/12"}, "kubernetes": {"version": VERSION}}
    cluster = spec.from_mapping({**keys, "pools": {"control": {"role": "control-plane", "hosts": {"1": first}}}}, "c")
    trust = {"ca": CERTIFICATE, "client-ca": CERTIFICATE, "server-ca": CERTIFICATE * 2}
    settings, images = pool_stacks.settings(cluster, pool, {}), pool_stacks.shared_images(cluster)
    published = Published("id", "c", "id", pool, settings, [str(HOSTS)], {"api": first}, trust, {}, images)
    config = kubeconfig.inline("c", pool, f"https://{first}:6443", CERTIFICATE * 2, CERTIFICATE, "")
    seen = SeenCluster(published, config, SeenPool(PoolStatus(), {}), WORKERS * int(pool[1:]))

    def nothing(step: registry.Step) -> str:
        return f"echo {shlex.quote(json.dumps(RESULTS.get(step.__module__.rpartition('.')[2], {})))}"

    with (
        mock.patch.object(observe_pools, "cluster_of", return_value=seen),
        mock.patch.object(registry, "command", nothing),
    ):
        NodePool("pool", f"config/{pool}.yaml").export()
