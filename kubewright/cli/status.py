"""`kubewright status`."""

import json

import click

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
    if as_json:
        click.echo(json.dumps(seen, indent=2))
        return
    click.echo(f"{seen['name']}: the API {'serves' if seen['api_answers'] else 'is down'} at {seen['api_endpoint']}\n")
    rows = [[column.upper().replace("_", " ") for column in COLUMNS]]
    rows += [[node[column] or "-" for column in COLUMNS] for node in seen["nodes"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    click.echo("\nCAs expire: " + ", ".join(f"{name} {end[:10]}" for name, end in seen["authorities_expire"].items()))
