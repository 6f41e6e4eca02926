import click

from kubewright.cli import options
from kubewright.live import credentials
from kubewright.live.stack import LiveCluster


@click.command("kubeconfig")
@click.option("--user", help="Issue a short-lived certificate for this user, instead of the administrator's.")
@click.option("--group", "groups", multiple=True, help="A group of that user. May be repeated.")
@click.option("--hours", type=click.IntRange(1, 720), help="How long it lasts.  [default: 8]")
@options.on_a_stack
def command(cluster: LiveCluster, user: str | None, groups: tuple[str, ...], hours: int | None) -> None:
    """Print a kubeconfig. A certificate cannot be revoked, so keep people's short."""
    if user is None and (groups or hours):
        raise click.UsageError("--group and --hours need --user")
    text = credentials.administrator(cluster) if user is None else credentials.issue(cluster, user, groups, hours or 8)
    click.echo(text, nl=False)
