"""The plan and the question with which `kubewright up` and `down` begin."""

import json
import os
import subprocess
import sys
from typing import TextIO

import click

from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.lifecycle import binding
from kubewright.plan import live, preview
from kubewright.plan.formats import as_text
from kubewright.plan.summary import summarise


def ask(stack: str, output: TextIO, destroy: bool = False) -> None:
    """Returns only on a yes. Each `Cluster` is then held to what was shown, however long the question has waited."""
    if not sys.stdin.isatty():
        raise Failure("There is no terminal at which to ask. Read `kubewright plan`, then pass --yes.")
    previewed = preview.run(stack, refresh=False, destroy=destroy, progress=notice)
    report = summarise(previewed)
    live.add_to(report, previewed, stack)
    click.echo(as_text(report), output)
    question = f"{'Destroy' if destroy else 'Update'} the stack {stack}? (yes, no, details)"
    choices = click.Choice(["y", "yes", "n", "no", "d", "details"], case_sensitive=False)
    while (answer := click.prompt(question, "no", type=choices, show_choices=False, err=True)[0]) == "d":
        verb = ["destroy", "--preview-only"] if destroy else ["preview"]
        subprocess.call(pulumi_command(stack, *verb, "--diff", "--suppress-outputs"), stdout=output)
    if answer != "y":
        raise Failure("Nothing was changed.")
    os.environ[binding.PLANNED] = json.dumps(dict(previewed.bindings))
