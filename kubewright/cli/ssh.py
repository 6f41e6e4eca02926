import sys

import click

from kubewright.cli import options
from kubewright.live.stack import LiveCluster


@click.command("ssh", context_settings={"allow_interspersed_args": False})
@click.argument("node")
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@options.on_a_stack
def command(cluster: LiveCluster, node: str, words: tuple[str, ...]) -> None:
    """Log in to a machine, or run a command there, with its host key pinned.

    NODE is its name, with or without the cluster's in front. Options come before it.
    """
    with cluster.connected(cluster.find(node)) as shell:
        status = shell.interactive(*words)
    sys.exit(status)
