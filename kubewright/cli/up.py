import sys
from pathlib import Path

import click

from kubewright.base.files import notice
from kubewright.cli import options
from kubewright.plan import question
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

    It shows the plan and asks, then runs `pulumi up` with a line for each phase and node. Before that it does what
    `setup` and `env` do, selects or creates the stack, and removes the lock of a run that was killed on this machine.
    """
    saved, chosen = SavedPlan.read(plan) if plan else None, Stack(stack)
    output = sys.stderr if as_json else sys.stdout

    def approve() -> None:
        if saved:
            saved.enforce(chosen.name, notice)
        elif not yes:
            question.ask(chosen.name, output)

    if not saved:  # What is in the cache decides a new cluster's build, so filling it could outdate the plan.
        chosen.prepare(arch)
    places = chosen.up(approve, output)
    lines = [f"{name.title():12}{place}" for name, place in places.items() if place]
    held = "the cluster's CAs" if places["kubeconfig"] else "the stack's keys"  # A pool's stack has no kubeconfig.
    advice = f"The state holds {held}: back it up, and keep it private."
    if places["passphrase"]:
        advice = f"State and passphrase together hold {held}: back both up, and keep them private."
    options.show(as_json, places, "\n".join(["", *lines, advice]))
