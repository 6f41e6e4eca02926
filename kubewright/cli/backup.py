"""`kubewright backup`."""

import time
from pathlib import Path

import click

from kubewright.cli import options
from kubewright.live import backups
from kubewright.live.stack import LiveCluster


@click.command("backup")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, file: Path | None, as_json: bool) -> None:
    """Take an etcd snapshot now, and fetch it to FILE.

    By default that is NAME-TIME.db, after the cluster.
    """
    file = file or Path(f"{cluster.name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.db")
    if file.exists():
        raise click.UsageError(f"{file} exists; a backup never replaces another, so choose a new name")
    click.echo(f"Taking a snapshot of {cluster.name}...", err=True)
    node = backups.fetch(cluster, file)
    text = f"Wrote {file}, verified, from {node}. Restoring it needs this stack's state too."
    options.show(as_json, {"file": str(file), "bytes": file.stat().st_size, "node": node}, text)
