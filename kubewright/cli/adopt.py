import dataclasses
import sys
from pathlib import Path
from typing import Any

import click

from kubewright.cli import options
from kubewright.scaffold import adopt, project

A_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command("adopt")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--controller", metavar="ADDRESS", help="What you would give to `ssh` for one of the controllers.")
@click.option("--inventory", type=click.Path(exists=True, path_type=Path), help="Instead: Kubespray's, as INI or YAML.")
@options.new_stack
@click.option("--user", metavar="NAME", help="Root, or a user with sudo and no password.  [default: OpenSSH's]")
@click.option("--port", type=click.IntRange(1, 65535), help="The SSH port.  [default: OpenSSH's]")
@click.option("--key-file", type=A_FILE, help="The key to log in with.  [default: OpenSSH's]")
@click.option("--known-hosts", type=A_FILE, help="The hosts' keys, if not in your own files.")
@click.option("--ssh-config", "config", type=A_FILE, help="OpenSSH's configuration, if not ~/.ssh/config.")
@click.option("--bastion", metavar="ADDRESS", help="A jump host.")
@click.option(
    "--without", metavar="SETTING", multiple=True, help="Leave out one that the report names. May be repeated."
)
@options.as_json
def command(
    folder: Path,
    controller: str | None,
    inventory: Path | None,
    stack: str,
    without: tuple[str, ...],
    as_json: bool,
    **ssh: Any,
) -> None:
    """Write the cluster file of a running kubeadm or Kubespray cluster, and change nothing.

    It reports each setting that is carried over, each that is not, and what will happen to each node. If it refuses
    anything, it writes no file and exits with 2. Otherwise `kubewright plan` and `pulumi up` take the cluster over.

    FOLDER, by default this one, becomes a Pulumi project unless it is one. No file is overwritten.
    """
    if not (source := controller or inventory) or (controller and inventory):
        raise click.UsageError("give either --controller or --inventory")
    report, files = adopt.inspect(folder, stack, source, {key: it for key, it in ssh.items() if it}, without)
    project.write(folder, files)
    commands = project.next_commands(folder, stack, "kubewright plan") if files else []
    result = dataclasses.asdict(report) | {"files": sorted(files), "next": commands}
    written = "\n  ".join(
        [f"Nothing on the cluster was changed. Read {folder / project.cluster_file(stack)}. Then:", *commands]
    )
    options.show(
        as_json, result, f"{report}\n\n{written if files else 'Nothing was changed, and no file was written.'}"
    )
    sys.exit(2 if report.refused else 0)
