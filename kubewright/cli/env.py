"""`kubewright env`."""

import json
import shlex

import click

from kubewright.scaffold import environment


@click.command("env")
@click.option("--json", "as_json", is_flag=True, help="Print the variables as JSON.")
def command(as_json: bool) -> None:
    """Print defaults for Pulumi's state and passphrase.

    \b
    In each new shell, in the project's folder:
      eval "$(kubewright env)"

    The state is in ~/.kubewright/state, and its passphrase, made on first use, in ~/.kubewright/passphrase. A
    `pulumi login`, a `backend:` in Pulumi.yaml and your own PULUMI_* variables all win over these.
    """
    variables = environment.defaults()
    if as_json:
        click.echo(json.dumps(variables, indent=2))
        return
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")
