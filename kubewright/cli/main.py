"""The `kubewright` command."""

import importlib
import pkgutil
import sys
from pathlib import Path

import click

from kubewright.base.errors import Failure

# One module each, imported on use: `check` must not wait for the OpenStack SDK.
COMMANDS = sorted(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("main", "options")
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"kubewright.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="kubewright", message="kubewright %(version)s")
def kubewright() -> None:
    """Production Kubernetes clusters as one Pulumi graph.

    `kubewright init` writes a project. `pulumi up` builds its cluster and applies every later edit. Commands that
    work on a cluster read the selected stack, so run them in the project's folder.

    An error that you can fix exits with 2. Results go to standard output, and progress to standard error.
    """


def main() -> None:
    try:
        kubewright()
    except Failure as failure:
        click.echo(str(failure), err=True)
        sys.exit(2)
