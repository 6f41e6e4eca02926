"""`kubewright local`."""

import json

import click

from kubewright.cli import options
from kubewright.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.local.site import Site


@click.command("local")
@click.argument("action", type=click.Choice(["start", "stop"]))
@click.argument("nodes", nargs=-1)
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, action: str, nodes: tuple[str, ...], as_json: bool) -> None:
    """Start or power off a local cluster's machines: all, or NODES.

    After this machine has rebooted, `start` brings the cluster back.
    """
    site = Site.named(cluster.name)
    if site is None or site.owner != cluster.id:
        raise Failure(f"{cluster.name} is not a `local` cluster on this machine")
    containers = [site.container(cluster.find(node)) for node in nodes] or site.containers()
    if action == "start":
        site.up()
    states = {}
    for container in containers:
        if action == "start":
            site.start_machine(container)
        else:
            container.stop()
        name = container.directory.name
        states[name] = "running" if container.running() else "off"
        click.echo(f"{name}: {states[name]}", err=as_json)
    if as_json:
        click.echo(json.dumps(states, indent=2))
