import json

import click

from kubewright.spec import reference
from kubewright.spec.schema import json_schema


@click.command("schema")
@click.option("--markdown", is_flag=True, help="Print the reference of every key instead.")
def command(markdown: bool) -> None:
    """Print the JSON Schema of a cluster file, for editors."""
    click.echo(reference.markdown().rstrip("\n") if markdown else json.dumps(json_schema(), indent=2))
