"""`kubewright local`."""

import click

from kubewright.cli import options
from kubewright.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.local.site import Site


@click.command("local")
@click.argument("action", type=click.Choice(["start", "stop"]))
@click.argument("nodes", nargs=-1)
@options.on_a_stack
def command(cluster: LiveCluster, action: str, nodes: tuple[str, ...]) -> None:
    """Start or power off a local cluster's machines: all, or NODES.

    After this machine has rebooted, `start` brings the cluster back.
    """
    site = Site.named(cluster.name)
    if site is None or site.owner != cluster.id:
        raise Failure(f"{cluster.name} is not a `local` cluster on this machine")
    containers = [site.container(cluster.find(node)) for node in nodes] or site.containers()
    if action == "start":
        site.up()
    for container in containers:
        if action == "start":
            site.start_machine(container)
        else:
            container.stop()
        click.echo(f"{container.directory.name}: {'running' if container.running() else 'off'}")
