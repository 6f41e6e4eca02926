"""`kubewright setup`."""

import json
import os
import sys
from pathlib import Path

import click

from kubewright.artifacts import store
from kubewright.base.errors import Failure
from kubewright.base.paths import cache_dir
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.catalog import versions
from kubewright.scaffold import warm
from kubewright.spec import from_mapping, load

#: Stands for any cluster with default settings. Its host is never asked.
DEFAULT_CLUSTER = {"ssh": {}, "pools": {"all": {"role": "control-plane", "hosts": {"a": "192.0.2.1"}}}}


@click.command("setup")
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--arch",
    type=click.Choice(versions.ARCHITECTURES),
    help="The nodes' architecture.  [default: amd64, or this machine's for `local`]",
)
@click.option("--json", "as_json", is_flag=True, help="Print where the programs and the cache are, as JSON.")
def command(file: Path | None, arch: str | None, as_json: bool) -> None:
    """Get this machine ready for a first `pulumi up`.

    Checks for Pulumi, gets kubectl if there is none, and fetches the node binaries that the cluster FILE needs, or
    those of the default release. As root, it installs missing Debian packages; otherwise it names them.
    """
    spec = load(file) if file else from_mapping(DEFAULT_CLUSTER, "default")
    if spec.local and (sys.platform != "linux" or os.geteuid() != 0):
        raise Failure("A `local` cluster needs Linux and root. Use a root shell, or `openstack` or `ssh`.")
    found = {"pulumi": pulumi_command(None)[0]}
    warm.for_cluster(spec, arch or (None if spec.local else "amd64"))
    found |= {"kubectl": warm.kubectl(store.Sources.of(spec)), "cache": str(cache_dir().absolute())}
    lines = [f"{name:9}{path}" for name, path in found.items()]
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join([*lines, "This machine is ready."]))
