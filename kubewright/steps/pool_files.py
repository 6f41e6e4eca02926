"""Keeps the files that a pool's workers share for their joins, which ask for them by digest."""

from kubewright.state.records import PoolFiles
from kubewright.steps.context import Context, payload_file


def run(args: PoolFiles, context: Context) -> None:
    context.workspace.write(payload_file(args.digest), context.stdin.encode())
