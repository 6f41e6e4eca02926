import sys
from functools import partial
from pathlib import Path

import click

from kubewright.base.files import notice
from kubewright.cli import options
from kubewright.plan.saved import SavedPlan
from kubewright.scaffold.stack import Stack


@click.command("up")
@options.stack
@options.yes
@options.arch
@options.as_json
@click.option("--plan", type=click.Path(path_type=Path), help="A file of `kubewright plan --out`. Do that, or nothing.")
def command(stack: str | None, yes: bool, arch: str | None, as_json: bool, plan: Path | None) -> None:
    """Build or update a stack's cluster, and write its kubeconfig.

    This is `pulumi up`, after what `setup` and `env` do. It selects or creates the stack, and removes the lock of a
    run that was killed on this machine.
    """
    saved, chosen = SavedPlan.read(plan) if plan else None, Stack(stack)
    check = partial(saved.enforce, chosen.name, notice) if saved else None
    places = chosen.up(yes or bool(saved), arch, sys.stderr if as_json else None, check)
    lines = [f"{name.title():12}{place}" for name, place in places.items() if place]
    advice = "The state holds the cluster's CAs: back it up, and keep it private."
    if places["passphrase"]:
        advice = "State and passphrase together hold the cluster's CAs: back both up, and keep them private."
    options.show(as_json, places, "\n".join(["", *lines, advice]))
