import click

from kubewright.cli import options
from kubewright.live import credentials
from kubewright.live.stack import LiveCluster


@click.command("kubeconfig")
@click.option("--user", help="Issue a short-lived certificate for this user, instead of the administrator's.")
@click.option("--group", "groups", multiple=True, help="A group of that user. May be repeated.")
@click.option("--hours", type=click.IntRange(1, 720), help="How long it lasts.  [default: 8]")
@click.option("--pool", metavar="NAME", help="Print that of a pool's stack, which can change only that pool's nodes.")
@options.on_a_cluster
def command(
    cluster: LiveCluster, user: str | None, groups: tuple[str, ...], hours: int | None, pool: str | None
) -> None:
    """Print a kubeconfig. A certificate cannot be revoked, so keep people's short."""
    if user is None and (groups or hours):
        raise click.UsageError("--group and --hours need --user")
    if pool is not None and user is not None:
        raise click.UsageError("give either --pool or --user")
    if pool is not None:
        text = credentials.of_pool(cluster, pool)
    else:
        text = cluster.administrator() if user is None else credentials.issue(cluster, user, groups, hours or 8)
    click.echo(text, nl=False)
