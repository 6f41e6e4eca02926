"""`kubewright bundle`: everything that a cluster needs, in one file."""

from dataclasses import replace
from pathlib import Path

import click

from kubewright.artifacts import bundle, entry, store
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest
from kubewright.catalog import selection, versions
from kubewright.cli import options
from kubewright.spec import load


@click.command("bundle")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: NAME.bundle, after the cluster."
)
@click.option(
    "--arch",
    "architectures",
    multiple=True,
    type=click.Choice(versions.ARCHITECTURES),
    help="The nodes' architecture; repeat it for both. Default: this machine's.",
)
@click.option("--list", "list_only", is_flag=True, help="List the artifacts, but write no bundle.")
@click.option("--json", "as_json", is_flag=True, help="List them as JSON.")
def command(file: Path, output: Path | None, architectures: tuple[str, ...], list_only: bool, as_json: bool) -> None:
    """Write every binary, image and chart that the cluster FILE needs to one file, for `artifacts.bundle`."""
    spec = load(file)
    # The file may name the very bundle that is about to be written.
    sources = replace(store.Sources.of(spec), bundle=None, images=selection.images(spec, bundled=True))
    output = output or Path(f"{spec.name}.bundle")
    if not list_only:
        options.check_output(output)
    if output.exists() and any(map(output.samefile, [file, *spec.extends])):
        what = "the cluster file" if output.samefile(file) else "a file that the cluster file extends"
        raise Failure(f"{output} is {what}. Name another file with -o.")
    found = {}
    for arch in dict.fromkeys(architectures or [store.this_arch()]):
        store.prefetch(spec, arch, sources)
        for artifact in store.needed(spec, sources):
            found[artifact, artifact.arch_on(arch)] = store.fetch(artifact, arch, sources)
    contents = [(artifact, arch, blobs) for (artifact, arch), blobs in found.items()]
    if not list_only:
        _write(output, contents, sources)
    index = bundle.index_of(contents, sources)
    click.echo(index.as_json(indent=2).decode() if as_json else _table(index))
    if not list_only:
        click.echo(f"Wrote {output}: {output.stat().st_size / 2**20:.0f} MiB, sha256 {file_digest(output)}", err=True)


def _write(output: Path, contents: bundle.Contents, sources: store.Sources) -> None:
    # Damage must show here, not on the far side of the air gap.
    for artifact, arch, blobs in contents:
        try:
            for blob in blobs:
                entry.verify(blob)
        except entry.Damaged as damage:
            raise store.damaged_in_cache(artifact, arch, damage) from None
    with options.writing(output):
        bundle.write(output, contents, sources)


def _table(index: bundle.Index) -> str:
    rows = [("ARTIFACT", "ARCH", "FILE", "BYTES", "SHA256")]
    for member in index.artifacts:
        name = member.reference or f"{member.name}-{member.version}"
        rows += [(name, member.arch, file.path, str(file.size), file.sha256) for file in member.files]
    return options.table(rows, right_aligned="BYTES")
