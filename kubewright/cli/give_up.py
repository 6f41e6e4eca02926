import click

from kubewright.cli import options
from kubewright.live import give_up


@click.command("give-up")
@click.argument("nodes", metavar="NODE...", nargs=-1, required=True)
@options.as_json
@options.stack_and_cluster
def command(nodes: tuple[str, ...], as_json: bool, stack: str | None, cluster: str | None) -> None:
    """Stop trying to clean removed hosts that are lost, and say what to rotate.

    NODE is the full name that the host had. Only the stack's state changes.
    """
    hosts = give_up.give_up(stack, cluster, nodes)
    listed = [
        {"node": host.target["name"], "address": host.target["host"], "rotate": give_up.to_rotate(host)}
        for host in hosts
    ]
    options.show(as_json, listed, "\n".join(line for host in hosts for line in give_up.advice(host)))
