"""The options and the output that commands share."""

import contextlib
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from kubewright.base.errors import Failure
from kubewright.catalog.versions import ARCHITECTURES
from kubewright.spec import values

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Show no preview, and ask nothing.")
arch = click.option(
    "--arch",
    type=click.Choice(ARCHITECTURES),
    help="The nodes' architecture.  [default: amd64, or this machine's for `local`]",
)


def show(as_json: bool, result: object, text: str) -> None:
    click.echo(json.dumps(result, indent=2) if as_json else text)


def table(rows: Sequence[Sequence[str]], right_aligned: str = "") -> str:
    """The first row has the headings, of which `right_aligned` is one."""
    columns = []
    for cells in zip(*rows, strict=True):
        pad, width = str.rjust if cells[0] == right_aligned else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


@contextlib.contextmanager
def writing(file: Path) -> Iterator[None]:
    """Around the writing of a file that the user named, since a disk can fill up after `check_output`."""
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}; choose another place") from None


def check_output(file: Path, makes_folders: bool = True) -> None:
    """Tries the place out, before any work is done. Permissions alone say nothing of root or a read-only mount."""
    with writing(file):
        if file.exists() and not file.is_file():  # The new file would take a device's or a pipe's place.
            raise Failure(f"cannot write {file}: it is not a regular file; choose another place")
        nearest = next(folder for folder in file.absolute().parents if os.path.lexists(folder))
        missing = file.absolute().relative_to(nearest)
        # Named as `replacing` names it, which makes a long name longer.
        with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=nearest) as trial:
            Path(trial, *(part for part in missing.parts if part != "..")).mkdir(parents=True)
        if not (makes_folders or file.parent.is_dir()):
            raise Failure(f"cannot write {file}: the folder {file.parent} does not exist; make it, or choose another")


def stack_names(_context: click.Context, _option: click.Parameter, begun: str) -> list[str]:
    """For completion, from the project's files: asking the back end would take seconds."""
    found = {file.stem.removeprefix("Pulumi.") for file in Path().glob("Pulumi.*.yaml")}
    found |= {file.stem for file in Path("config").glob("*.yaml")}
    return sorted(name for name in found if name.startswith(begun))


stack = click.option(
    "--stack", "-s", metavar="NAME", shell_complete=stack_names, help="The Pulumi stack, if not the selected one."
)


def _stack_name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        return values.name(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


new_stack = click.option(
    "--stack", "-s", default="dev", show_default=True, metavar="NAME", callback=_stack_name, help="Names the cluster."
)


def stack_and_cluster(command: Callable[..., None]) -> Callable[..., None]:
    cluster = click.option("--cluster", metavar="NAME", help="Which cluster, if the program has several.")
    return stack(cluster(command))


def on_a_stack(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the stack's cluster as the first argument."""

    @stack_and_cluster
    @functools.wraps(command)
    def with_cluster(stack: str | None, cluster: str | None, **rest: Any) -> None:
        from kubewright.live.stack import LiveCluster  # Slow to import, and not every command needs it.

        command(LiveCluster(stack, cluster), **rest)

    return with_cluster


def on_a_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Likewise, for a command that has no meaning in a pool's stack."""

    @on_a_stack
    @functools.wraps(command)
    def checked(cluster: Any, **rest: Any) -> None:
        cluster.need_cluster()
        command(cluster, **rest)

    return checked
