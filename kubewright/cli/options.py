"""What the commands that work on a stack have in common."""

import functools
from collections.abc import Callable
from typing import Any

import click

from kubewright.live.stack import LiveCluster

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def on_a_stack(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the stack's cluster as the first argument."""

    @click.option("--stack", "-s", metavar="NAME", help="The Pulumi stack, if not the selected one.")
    @click.option("--cluster", metavar="NAME", help="The `Cluster` resource, if the program has several.")
    @functools.wraps(command)
    def with_cluster(stack: str | None, cluster: str | None, **rest: Any) -> None:
        command(LiveCluster(stack, cluster), **rest)

    return with_cluster
