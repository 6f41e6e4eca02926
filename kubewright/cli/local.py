import json

import click

from kubewright.backends.local.machine import Machine
from kubewright.backends.local.site import Site, programs
from kubewright.backends.local.vm import VirtualMachine
from kubewright.base.errors import Failure
from kubewright.cli import options
from kubewright.lifecycle import local
from kubewright.live.stack import LiveCluster
from kubewright.state.export import Export
from kubewright.state.prior import PriorState
from kubewright.steps import observe


@click.command("local")
@click.argument("action", type=click.Choice(["start", "stop", "delete"]))
@click.argument("nodes", nargs=-1)
@options.as_json
@options.stack_and_cluster
def command(action: str, nodes: tuple[str, ...], as_json: bool, stack: str | None, cluster: str | None) -> None:
    """Start or power off a local cluster's machines: all, or NODES.

    After this machine has rebooted, `start` brings the cluster back. `delete` removes NODES with their disks, and
    takes only machines that the stack's state lacks.
    """
    if action == "delete":  # Also after a destroy that has stopped at such machines, with all others gone.
        state = Export.of_stack(stack)
        site = _site(prior := state.prior(state.choose(cluster)))
        machines = _unrecorded(prior, site, nodes)
    else:
        site = _site((live := LiveCluster(stack, cluster)).prior)
        machines = [site.machine(live.find(node)) for node in nodes] or site.machines()
    if action == "start":
        site.check(programs(virtual=any(isinstance(machine, VirtualMachine) for machine in machines)))
        site.up()
    states = {}
    for machine in machines:
        name = machine.directory.name
        if action == "start":
            site.start_machine(machine)
        elif action == "stop":
            machine.stop()
        else:
            site.destroy_machine(name)
        states[name] = "running" if machine.running() else "off" if machine.exists() else "deleted"
        click.echo(f"{name}: {states[name]}", err=as_json)
    if as_json:
        click.echo(json.dumps(states, indent=2))


def _site(prior: PriorState) -> Site:
    if (site := Site.of_cluster(prior.cluster_id or "")) is None:
        raise Failure("the stack's cluster is not a `local` cluster on this machine")
    return site


def _unrecorded(prior: PriorState, site: Site, nodes: tuple[str, ...]) -> list[Machine]:
    found = [each.name for each in local.unrecorded(prior, observe.machines_of(site))]
    if not nodes or not set(found) >= set(nodes):
        raise Failure(
            f"name the machines to delete in full, from those that the state lacks: {', '.join(found) or 'none'}; "
            "to remove any other, take it out of the cluster file"
        )
    return [site.machine(node) for node in dict.fromkeys(nodes)]
