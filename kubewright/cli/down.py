import sys

import click

from kubewright.cli import options
from kubewright.plan import question
from kubewright.scaffold.stack import Stack
from kubewright.steps import last_backup


@click.command("down")
@options.stack
@options.yes
def command(stack: str | None, yes: bool) -> None:
    """Destroy a stack's cluster, after a last backup.

    It shows the plan and asks, then runs `pulumi destroy` with the state and the passphrase that `up` uses. It removes
    the kubeconfig that `up` wrote, and the lock of a run that was killed on this machine. The empty stack stays.
    """
    chosen = Stack(stack)

    def approve() -> None:
        if not yes:
            question.ask(chosen.name, sys.stdout, destroy=True)

    chosen.down(approve, last_backup.save_where_no_step_does, sys.stdout)
