from pathlib import Path

import click

from kubewright.base.errors import Failure
from kubewright.plan.formats import as_markdown
from kubewright.plan.report import Report
from kubewright.scaffold import checkout


@click.command("checkout")
@click.argument("commit")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--markdown", is_flag=True, help="Also print a refusal as `kubewright plan --format markdown` would.")
def command(commit: str, file: Path, markdown: bool) -> None:
    """Take the cluster FILE and its folder from a pull request's COMMIT, and none of that commit's code.

    It refuses a change by which a preview could read this machine's files or variables, or use another login.
    """
    try:
        checkout.take(commit, file)
    except Failure as failure:
        if markdown:
            click.echo(as_markdown(Report("error", errors=[str(failure)])), nl=False)
        raise
