import functools
import sys

import click

from kubewright.cli import options
from kubewright.live.reap import reap


@click.command("reap")
@click.option("--dry-run", is_flag=True, help="Only list the stacks that have a `ttl`.")
@click.option("--yes", is_flag=True, help="Do not ask. Without a terminal it never does.")
@click.option("--remove", is_flag=True, help="Also remove each destroyed stack, with its history and settings file.")
@options.as_json
def command(dry_run: bool, yes: bool, remove: bool, as_json: bool) -> None:
    """Destroy this project's stacks whose `ttl` has run out.

    One that fails does not stop the others, and makes it exit 1.
    """
    say = functools.partial(click.echo, err=True)
    outcomes = reap(lambda stack: not dry_run and (yes or _agrees(stack)), remove, say)
    lines = [f"{each['stack']}: {each['result']} (ttl ends {each['expires'] or 'unknown'})" for each in outcomes]
    options.show(as_json, outcomes, "\n".join(lines) or "No stack has a ttl.")
    sys.exit(any(each["result"] == "failed" for each in outcomes))


def _agrees(stack: str) -> bool:
    return not sys.stdin.isatty() or click.confirm(f"Destroy {stack}?", err=True)
