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
    advice = "The state holds the cluster's CAs: back it up, and keep it private."
    if places["passphrase"]:
        advice = "State and passphrase together hold the cluster's CAs: back both up, and keep them private."
    if not places["kubeconfig"]:  # The stack may be a pool's, which has none.
        advice = advice.replace("the cluster's CAs", "the stack's keys")
    options.show(as_json, places, "\n".join(["", *lines, advice]))
