import datetime
import subprocess
import sys

import click

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.cli import options
from kubewright.state.export import Export, stacks


@click.command("reap")
@click.option("--dry-run", is_flag=True, help="Only list the stacks that have a `ttl`.")
@click.option("--yes", is_flag=True, help="Do not ask. Without a terminal it never does.")
@click.option("--remove", is_flag=True, help="Also remove each destroyed stack, with its history and settings file.")
@options.as_json
def command(dry_run: bool, yes: bool, remove: bool, as_json: bool) -> None:
    """Destroy this project's stacks whose `ttl` has run out.

    One that fails does not stop the others, and makes it exit 1.
    """
    outcomes = []
    for stack in (each["name"] for each in stacks()):
        try:
            if (end := Export.of_stack(stack).expires) is None:
                continue
            expires, result = end.isoformat(), "expired" if end <= datetime.datetime.now(datetime.UTC) else "alive"
        except Failure as failure:
            click.echo(f"{stack}: {failure}", err=True)
            expires, result = None, "failed"
        if result == "expired" and not dry_run and (yes or _agrees(stack)):
            result = "destroyed" if _destroy(stack, remove) else "failed"
        outcomes.append({"stack": stack, "expires": expires, "result": result})
    lines = [f"{each['stack']}: {each['result']} (ttl ends {each['expires'] or 'unknown'})" for each in outcomes]
    options.show(as_json, outcomes, "\n".join(lines) or "No stack has a ttl.")
    sys.exit(any(each["result"] == "failed" for each in outcomes))


def _agrees(stack: str) -> bool:
    return not sys.stdin.isatty() or click.confirm(f"Destroy {stack}?", err=True)


def _destroy(stack: str, remove: bool) -> bool:
    flags = ["--yes", "--skip-preview", "--suppress-outputs", *(["--remove"] if remove else [])]
    return not subprocess.call(pulumi_command(stack, "--non-interactive", "destroy", *flags), stdout=sys.stderr)
