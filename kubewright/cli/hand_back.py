import click

from kubewright.cli import options
from kubewright.live.hand_back import HandBack


@click.command("hand-back")
@click.option("--without", metavar="NODE", multiple=True, help="A worker that is lost, and is left as it is.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.stack_and_cluster
def command(without: tuple[str, ...], yes: bool, stack: str | None, cluster: str | None) -> None:
    """Return an adopted cluster to kubeadm, a node at a time.

    It works until an `up` without `adopt` has finished the adoption. No `up` may be running. Hosts that you added on
    the way leave the cluster, and the stack is empty afterwards. If it is broken off, run it again.
    """
    way_back = HandBack(stack, cluster, without)
    if not yes:
        click.confirm(f"Drain the nodes of {way_back.name} in turn, and return them to kubeadm?", abort=True, err=True)
    way_back.run()
    click.echo(f"{way_back.name} runs on kubeadm's programs again, and the stack no longer holds it.")
