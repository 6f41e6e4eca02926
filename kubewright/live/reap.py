"""Destroys the project's stacks whose `ttl` has run out."""

import datetime
import subprocess
import sys
from collections.abc import Callable

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.state.export import Export, stacks


def reap(may_destroy: Callable[[str], bool], remove: bool, say: Callable[[str], None]) -> list[dict[str, str | None]]:
    """Returns the outcome for each stack that has a `ttl`."""
    outcomes = []
    for stack in (each["name"] for each in stacks()):
        try:
            if (end := Export.of_stack(stack).expires) is None:
                continue
            expires, result = end.isoformat(), "expired" if end <= datetime.datetime.now(datetime.UTC) else "alive"
        except Failure as failure:
            say(f"{stack}: {failure}")
            expires, result = None, "failed"
        if result == "expired" and may_destroy(stack):
            result = "destroyed" if _destroy(stack, remove) else "failed"
        outcomes.append({"stack": stack, "expires": expires, "result": result})
    return outcomes


def _destroy(stack: str, remove: bool) -> bool:
    flags = ["--yes", "--skip-preview", "--suppress-outputs", *(["--remove"] if remove else [])]
    return not subprocess.call(pulumi_command(stack, "--non-interactive", "destroy", *flags), stdout=sys.stderr)
