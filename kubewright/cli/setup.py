from pathlib import Path

import click

from kubewright.cli import options
from kubewright.scaffold import warm
from kubewright.spec import from_mapping, load

#: Stands for any cluster with default settings. Its host is never asked.
DEFAULT_CLUSTER = {"ssh": {}, "pools": {"all": {"role": "control-plane", "hosts": {"a": "192.0.2.1"}}}}


@click.command("setup")
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@options.arch
@click.option("--json", "as_json", is_flag=True, help="Print where the programs and the cache are, as JSON.")
def command(file: Path | None, arch: str | None, as_json: bool) -> None:
    """Get this machine ready for a first `pulumi up`.

    Checks for Pulumi, gets kubectl if there is none, and fetches the node binaries that the cluster FILE needs, or
    those of the default release. As root, it installs missing Debian packages; otherwise it names them.
    """
    spec = load(file) if file else from_mapping(DEFAULT_CLUSTER, "default")
    found = warm.machine(spec, arch)
    lines = [f"{name:9}{path}" for name, path in found.items()]
    options.show(as_json, found, "\n".join([*lines, "This machine is ready."]))
