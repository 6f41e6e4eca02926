"""The `kubewright` command."""

import importlib
import pkgutil
import sys
from pathlib import Path

import click

from kubewright.errors import Failure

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


@click.group(cls=Commands)
def kubewright() -> None:
    """Production Kubernetes clusters as one Pulumi graph."""


def main() -> None:
    try:
        kubewright()
    except Failure as failure:
        click.echo(str(failure), err=True)
        sys.exit(2)
