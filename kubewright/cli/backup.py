import time
from pathlib import Path

import click

from kubewright.cli import options
from kubewright.live import backups
from kubewright.live.stack import LiveCluster
from kubewright.state import export


@click.command("backup")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@options.as_json
@options.on_a_cluster
def command(cluster: LiveCluster, file: Path | None, as_json: bool) -> None:
    """Take an etcd snapshot now, and fetch it to FILE, with the encrypted state in FILE.state.json.

    By default FILE is NAME-TIME.db, after the cluster. Without quorum, one member that answers is enough.
    """
    file = file or Path(f"{cluster.name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.db")
    state = export.beside(file)
    for each in (file, state):
        # A folder that is missing may be a disk that is not mounted.
        options.check_output(each, makes_folders=False)
        if each.exists():
            raise click.UsageError(f"{each} exists; a backup never replaces another, so choose a new name")
    click.echo(f"Taking a snapshot of {cluster.name}...", err=True)
    with options.writing(file):
        taken = backups.fetch(cluster, file)
    for warning in taken.warnings:
        click.echo(warning, err=True)
    result = {"file": str(file), "bytes": file.stat().st_size, "node": taken.node}
    text = (
        f"Wrote {file}, verified, from {taken.node}, and the encrypted state to {state}.\n"
        "With the stack's passphrase, the two are enough to build the cluster again."
    )
    options.show(as_json, {**result, "state": str(state), "quorum": taken.quorum}, text)
