import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from kubewright.base import private_keys
from kubewright.spec import loader
from kubewright.spec.model import Spec
from kubewright.spec.problems import Problem, SpecError
from kubewright.steps import release_check


@click.command("check")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the resolved spec, with every default and node. For several files, an object with each one's by path.",
)
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Check cluster files, with no cloud and no Pulumi.

    The chosen release's own programs try their flags and kubelet settings, and are fetched for that. A FILE that
    another FILE extends need not be a whole cluster.

    Exits 0, or 2 with every error as `file:line: key: cause, fix`.
    """
    children = {base.resolve(): file for file in files[::-1] for base in loader.bases(file)} if files[1:] else {}
    specs: dict[str, Spec] = {}
    said: set[Problem] = set()
    parts = []
    for file in dict.fromkeys(files):
        try:
            specs[str(file)] = spec = release_check.load(file, read_files=True, not_judged=partial(_note, file))
        except SpecError as error:
            if error.incomplete and file.resolve() in children:
                parts.append(file)
            else:
                _report(file, error, said, several=len(files) > 1)
        else:
            if not as_json:
                nodes = f"{len(spec.nodes)} node{'s' * (len(spec.nodes) != 1)}"
                cluster = f"cluster {spec.name} with {nodes} on Kubernetes {spec.kubernetes.version}"
                click.echo(f"{file}: ok, {f'pool {min(spec.pools)} with {nodes}' if spec.cluster else cluster}")
    for file in parts:
        child = children[file.resolve()]
        click.echo(f"{file}: not a whole cluster, checked as a part of {child}", err=as_json)
    if said:
        sys.exit(2)
    if as_json:
        resolved = {name: _resolved(spec) for name, spec in specs.items()}
        click.echo(json.dumps(resolved if files[1:] else resolved[str(files[0])], indent=2, default=str))


def _note(file: Path, why: str) -> None:
    click.echo(f"{file}: {why}", err=True)


def _report(file: Path, error: SpecError, said: set[Problem], several: bool) -> None:
    """An error in a base that several files share shows once."""
    for problem in (each for each in error.problems if each not in said):
        click.echo(str(problem), err=True)
    said.update(error.problems)
    if several and all(problem.file != str(file) for problem in error.problems):
        _note(file, f"is refused for the errors in {', '.join(dict.fromkeys(it.file for it in error.problems))}")


def _resolved(spec: Spec) -> Any:
    resolved = asdict(spec)
    del resolved["origins"]
    for pool in resolved["pools"].values():
        for entry in pool["files"]:
            if entry["secret"] and entry["content"] is not None:
                entry["content"] = "[secret]"
    return private_keys.without(resolved)
