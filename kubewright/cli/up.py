import sys

import click

from kubewright.cli import options
from kubewright.scaffold.stack import Stack


@click.command("up")
@options.stack
@options.yes
@options.arch
@options.as_json
def command(stack: str | None, yes: bool, arch: str | None, as_json: bool) -> None:
    """Build or update a stack's cluster, and write its kubeconfig.

    This is `pulumi up`, after what `setup` and `env` do. It selects or creates the stack, and removes the lock of a
    run that was killed on this machine.
    """
    places = Stack(stack).up(yes, arch, sys.stderr if as_json else None)
    lines = [f"{name.title():12}{place}" for name, place in places.items() if place]
    advice = "The state holds the cluster's CAs: back it up, and keep it private."
    if places["passphrase"]:
        advice = "State and passphrase together hold the cluster's CAs: back both up, and keep them private."
    options.show(as_json, places, "\n".join(["", *lines, advice]))
