import click

from kubewright.cli import options
from kubewright.live import give_up


@click.command("give-up")
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@click.option(
    "--pool", metavar="NAME", help="Instead: take the nodes of a pool whose stack is lost out of the cluster."
)
@options.as_json
@options.stack_and_cluster
def command(nodes: tuple[str, ...], pool: str | None, as_json: bool, stack: str | None, cluster: str | None) -> None:
    """Stop trying to clean removed hosts that are lost, and say what to rotate.

    NODE is the full name that the host had. Only the stack's state changes.
    """
    if bool(nodes) == bool(pool):
        raise click.UsageError("name either hosts or --pool")
    if pool:
        removed = give_up.give_up_pool(stack, cluster, pool.lower())
        text = (
            f"The pool {pool} is free, and these nodes are out of the cluster: {', '.join(removed) or 'none'}.\n"
            f"Its kubeconfig works until you raise `pool_stacks.{pool}.generation` or take the pool out."
        )
        options.show(as_json, {"pool": pool, "removed": removed}, text)
        return
    hosts = give_up.give_up(stack, cluster, nodes)
    listed = [
        {"node": host.target["name"], "address": host.target["host"], "rotate": give_up.to_rotate(host)}
        for host in hosts
    ]
    options.show(as_json, listed, "\n".join(line for host in hosts for line in give_up.advice(host)))
