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
    api = f"{seen['name']}: the API {'serves' if seen['api_answers'] else 'is down'} at {seen['api_endpoint']}"
    rows = [[column.upper().replace("_", " ") for column in COLUMNS]]
    rows += [[node[column] or "-" for column in COLUMNS] for node in seen["nodes"]]
    ends = ", ".join(f"{name} {end[:10]}" for name, end in seen["authorities_expire"].items())
    options.show(as_json, seen, f"{api}\n\n{options.table(rows)}\n\nCAs expire: {ends}")
