"""Stops what is left of the control plane, and gives each founder the snapshot to found a new etcd from."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kubewright.base import layout, snapshot
from kubewright.remote import roster
from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    order = snapshot.ordered()
    if order is None or order["token"] != arguments["token"]:  # Run again for a new login key, long after.
        return

    def send(entry: roster.Entry) -> None:
        with Shell(entry["target"], secrets) as shell:
            shell.connect()
            if entry["runs_etcd"]:
                shell.upload(Path(order["file"]), f"{layout.STATE}/restore.db", order["sha256"])

    def stop(entry: roster.Entry) -> None:
        with Shell(entry["target"], secrets) as shell:
            shell.connect().agent("retire", "etcd", "control-plane")

    with ThreadPoolExecutor() as pool:
        for work in (send, stop):  # Nothing stops unless every machine answers and has the snapshot.
            list(pool.map(work, roster.entries(arguments["owner"])))
