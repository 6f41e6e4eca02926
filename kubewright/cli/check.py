import json
from dataclasses import asdict
from pathlib import Path

import click

from kubewright.base import private_keys
from kubewright.steps import release_check


@click.command("check")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print the resolved spec, with every default and node.")
def command(file: Path, as_json: bool) -> None:
    """Check a cluster file, with no cloud and no Pulumi.

    The chosen release's own programs try its flags and kubelet settings, and are fetched for that.

    Exits 0, or 2 with every error as `file:line: key: cause, fix`.
    """
    spec = release_check.load(file, read_files=True, not_judged=lambda why: click.echo(f"{file}: {why}", err=True))
    if not as_json:
        count = len(spec.nodes)
        nodes = f"{count} node{'s' * (count != 1)}"
        click.echo(f"{file}: ok, cluster {spec.name} with {nodes} on Kubernetes {spec.kubernetes.version}")
        return
    resolved = asdict(spec)
    for pool in resolved["pools"].values():
        for entry in pool["files"]:
            if entry["secret"] and entry["content"] is not None:
                entry["content"] = "[secret]"
    click.echo(json.dumps(private_keys.without(resolved), indent=2, default=str))
