"""`kubewright restore`."""

import sys
from pathlib import Path

import click

from kubewright.cli import options
from kubewright.live import backups
from kubewright.live.stack import LiveCluster


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Show no preview, and do not ask.")
@click.option("--earlier-key", is_flag=True, help="The cluster file is set back to the snapshot's encryption key.")
@options.on_a_stack
def command(cluster: LiveCluster, file: Path, yes: bool, earlier_key: bool) -> None:
    """Found etcd anew from a snapshot, in one `pulumi up`.

    First give each lost machine a new one with its pool's `replace`. Servers that were deleted need none.
    """
    backups.check(cluster, file, earlier_key)
    click.echo(f"{cluster.name} will lose every change since {file} was taken.", err=True)
    if status := backups.restore(cluster, file, ask=not yes):
        click.echo("The restore did not finish. Mend the cause above, and run the same command again.", err=True)
    sys.exit(status)
