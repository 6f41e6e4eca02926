"""The agent's steps on an existing host. The `command` provider's own client knows nothing of the user's set-up."""

from kubewright.base.endpoints import Target
from kubewright.remote.shell import Shell
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context


class Args(OfCluster):
    target: Target
    command: list[str]
    #: Of a control plane. 1ff6d84 looks for it here, on its way to refusing a migrated stack.
    version: str | None = None


def stage(args: Args, context: Context) -> None:
    with Shell(args.target, context.login_files.login()) as shell:
        shell.connect(30).agent(*args.command, arguments=context.stdin.encode())


def activate(args: Args, context: Context) -> None:
    """Its name tells the state's reader what its stdin is."""
    stage(args, context)
