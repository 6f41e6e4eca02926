import sys

import click

from kubewright.cli import options
from kubewright.live import doctor
from kubewright.live.stack import LiveCluster


@click.command("doctor")
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, as_json: bool) -> None:
    """Check every machine and the API, and name what is wrong.

    Changes nothing. Exits 1 if it finds something.
    """
    if sys.stderr.isatty():
        click.echo(f"Checking {len(cluster.targets)} machines...", err=True)
    found = doctor.findings(cluster)
    healthy = f"{cluster.name}: nothing is wrong with its {len(cluster.targets)} machines or its API"
    options.show(as_json, found, "\n\n".join(each["report"] for each in found) or healthy)
    sys.exit(bool(found))
