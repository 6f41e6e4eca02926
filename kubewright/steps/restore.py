"""Stops what is left of the control plane, and gives each initial member the snapshot to bootstrap a new etcd from."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubewright.base import layout, snapshot
from kubewright.base.endpoints import Endpoint
from kubewright.state.records import EtcdBootstrap
from kubewright.steps.context import Context


def run(args: EtcdBootstrap, context: Context) -> None:
    order = snapshot.ordered_for(args.cluster_id)
    if order is None or order["cluster_token"] != args.cluster_token:  # Run again by a later release, long after.
        return

    def send(endpoint: Endpoint) -> None:
        with context.shell(endpoint["target"]) as shell:
            shell.connect()
            if endpoint["etcd"]:
                shell.upload(Path(order["file"]), f"{layout.STATE}/restore.db", order["sha256"])

    def stop(endpoint: Endpoint) -> None:
        with context.shell(endpoint["target"]) as shell:
            shell.connect().agent("retire", "etcd", "control-plane")

    with ThreadPoolExecutor() as pool:
        for work in (send, stop):  # Nothing stops unless every machine answers and has the snapshot.
            list(pool.map(work, context.endpoints))
