from pathlib import Path

import click

from kubewright.cli import options
from kubewright.live import support
from kubewright.live.stack import LiveCluster


@click.command("support-bundle")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="By default NAME-support.tar.gz.")
@options.as_json
@options.on_a_cluster
def command(cluster: LiveCluster, output: Path | None, as_json: bool) -> None:
    """Gather journals, diagnoses and the API's lists in one archive.

    Keys, tokens and passwords are taken out.
    """
    output = output or Path(f"{cluster.name}-support.tar.gz")
    options.check_output(output)
    click.echo(f"Asking {len(cluster.targets)} machines...", err=True)
    with options.writing(output):
        support.write(cluster, output)
    text = f"Wrote {output}. It still has names and addresses, so read it before you share it."
    options.show(as_json, {"file": str(output), "bytes": output.stat().st_size}, text)
