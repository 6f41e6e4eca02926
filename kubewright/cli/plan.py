import sys
from functools import partial
from pathlib import Path

import click

from kubewright.base.errors import Failure
from kubewright.cli import options
from kubewright.plan import live, preview
from kubewright.plan.formats import FORMATS
from kubewright.plan.report import EXIT_CODES, Report
from kubewright.plan.saved import SavedPlan
from kubewright.plan.summary import summarise


@click.command("plan")
@options.stack
@click.option("--format", "form", type=click.Choice(list(FORMATS)), help="How to print it.  [default: text]")
@options.as_json
@click.option("--refresh", is_flag=True, help="Compare with the cloud, as `pulumi up --refresh` does.")
@click.option("--destroy", is_flag=True, help="Report on `pulumi destroy` instead.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write a file for `kubewright up --plan`.")
def command(stack: str | None, form: str | None, as_json: bool, refresh: bool, destroy: bool, out: Path | None) -> None:
    """Report what `pulumi up` would do, node by node. It changes nothing.

    Exits 0 for no change, 3 for a change, 4 for a change that loses data, and 2 if the preview fails.
    """
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} contradict each other; give one of them")
    if out and (refresh or destroy):
        raise click.UsageError("--out is for a plain `up`; leave out --destroy, and run `pulumi refresh` beforehand")
    form = "json" if as_json else form or "text"
    try:
        previewed = preview.run(stack, refresh=refresh, destroy=destroy, progress=partial(click.echo, err=True))
        report = summarise(previewed)
        live.add_to(report, previewed, stack)
        if out:
            SavedPlan.of(previewed).write(out)
    except Failure as failure:
        if form == "text":
            raise
        click.echo(str(failure), err=True)
        report = Report("error", errors=[str(failure)])
    click.echo(FORMATS[form](report), nl=False)
    sys.exit(EXIT_CODES[report.result])
