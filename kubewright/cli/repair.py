"""`kubewright repair`."""

import click

from kubewright.cli import options
from kubewright.live.repair import repair
from kubewright.live.stack import LiveCluster


@click.command("repair")
@click.argument("node")
@options.on_a_stack
def command(cluster: LiveCluster, node: str) -> None:
    """Put a node's binaries, files and units back as the stack has them."""
    repair(cluster, cluster.find(node), click.echo)
