from typing import Any

import click

from kubewright.base.diagnosis import TERMINAL_CODES
from kubewright.cli import options
from kubewright.live.stack import LiveCluster
from kubewright.live.status import status

COLUMNS = ("name", "role", "address", "state", "version", "etcd", "certificates_expire")


@click.command("status")
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, as_json: bool) -> None:
    """Show the machines, their state, and when certificates expire."""
    seen = status(cluster)
    api = f"{seen['name']}: the API {'serves' if seen['api_answers'] else 'is down'} at {seen['api_endpoint']}"
    rows = [[column.upper().replace("_", " ") for column in COLUMNS]]
    rows += [[node[column] or "-" for column in COLUMNS] for node in seen["nodes"]]
    ends = ", ".join(f"{name} {end[:10]}" for name, end in seen["authorities_expire"].items())
    parts = [api, options.table(rows), _pool_stacks(seen["pool_stacks"]), ends and f"CAs expire: {ends}"]
    parts.append(_reconciler(seen["reconciler"]))
    options.show(as_json, seen, "\n\n".join(filter(None, parts)))


def _reconciler(seen: dict[str, Any] | None) -> str:
    if not seen:
        return ""
    lines = [f"The reconciler last ran at {seen['last_run']}."]
    lines += [f"Its last action: {seen['last_action']}."] if seen["last_action"] else []
    return TERMINAL_CODES.sub("", "\n".join([*lines, *(f"Held: {line}." for line in seen["held"])]))


def _pool_stacks(pools: list[dict[str, Any]]) -> str:
    rows = [["POOL STACK", "READY", "VERSION", "LAST UPDATE", "LACKS"]]
    for pool in pools:
        ready = f"{pool['ready']}/{pool['nodes']}" if "nodes" in pool else ""
        versions, lacks = (", ".join(pool.get(key, ())) for key in ("versions", "lacks"))
        # Another team's kubelets and stack have written some of these.
        cells = (pool["name"], ready, versions, pool.get("last_update"), lacks)
        rows.append([TERMINAL_CODES.sub("", cell or "-") for cell in cells])
    return options.table(rows) if pools else ""
