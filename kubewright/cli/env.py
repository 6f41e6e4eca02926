import json

import click

from kubewright.scaffold import environment


@click.command("env")
@click.option("--json", "as_json", is_flag=True, help="Print the variables as JSON.")
def command(as_json: bool) -> None:
    """Print defaults for Pulumi's state and passphrase.

    \b
    In each new shell, in the project's folder:
      eval "$(kubewright env)"

    The state is in ~/.kubewright/state, and its passphrase, created on first use, in ~/.kubewright/passphrase. A
    `pulumi login`, a `backend:` in Pulumi.yaml and your own PULUMI_* variables all win over these.
    """
    click.echo(json.dumps(environment.defaults(), indent=2) if as_json else environment.exports(), nl=as_json)
