import json

import click

from kubewright.cli import options
from kubewright.live.stack import LiveCluster
from kubewright.steps.repair import repair


@click.command("repair")
@click.argument("node")
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, node: str, as_json: bool) -> None:
    """Put a node's binaries, files and units back as the stack has them.

    NODE is its name, with or without the cluster's in front.
    """
    node, done = cluster.find(node), []

    def tell(line: str) -> None:
        done.append(line)
        click.echo(line, err=as_json)

    repair(cluster, node, tell)
    if as_json:
        click.echo(json.dumps({"node": node, "done": done}, indent=2))
