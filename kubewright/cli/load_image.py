from collections.abc import Sequence
from dataclasses import asdict

import click

from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.cli import options
from kubewright.live import image_archive, load_image
from kubewright.live.stack import LiveCluster


@click.command("load-image")
@click.argument("archives", metavar="ARCHIVE...", nargs=-1, required=True)
@click.option("--pool", metavar="NAME", help="Only the nodes of this pool.")
@options.as_json
@options.stack_and_cluster
def command(archives: Sequence[str], pool: str | None, as_json: bool, stack: str | None, cluster: str | None) -> None:
    """Put images on the nodes, so that pods run them with no registry.

    ARCHIVE is what `docker save` or `podman save` writes, compressed or not, or `-` for standard input. A node that
    cannot be reached is named, the others get the images, and the exit status is 2.
    """
    with image_archive.read(archives) as images:
        live = LiveCluster(stack, cluster)
        outcomes = load_image.load(live, load_image.platforms(live, pool), images, notice)
    names = list(dict.fromkeys(map(load_image.pod_name, images)))
    rows = [["NODE", "IMAGE", "RESULT"]]
    rows += [[node, name, _result(outcome, name)] for node, outcome in outcomes.items() for name in names]
    failed = {node: outcome.error for node, outcome in outcomes.items() if outcome.error}
    notes = _notes(names, pool) if len(failed) < len(outcomes) else []
    result = {"images": names, "nodes": {node: asdict(outcome) for node, outcome in outcomes.items()}, "notes": notes}
    options.show(as_json, result, "\n".join([options.table(rows), "", *notes]).rstrip())
    if failed:
        last = f"Not loaded on {', '.join(failed)}. Once that is put right, run this command again."
        raise Failure("\n".join([*failed.values(), last]))


def _result(outcome: load_image.Outcome, name: str) -> str:
    if name in outcome.other_architecture:
        return "left out: not built for its architecture"
    return "failed" if outcome.error else "loaded" if name in outcome.loaded else "already there"


def _notes(names: Sequence[str], pool: str | None) -> list[str]:
    notes = []
    for name in names:
        if name.startswith("localhost/"):
            notes.append(f"Write `image: {name}` in the pod, with the `localhost/` that podman has put in front.")
        if name.endswith(":latest"):
            notes.append(f"Set `imagePullPolicy: IfNotPresent` for {name}: Kubernetes always pulls the tag `latest`.")
    if pool:
        notes.append(f"Only the pool {pool} was given the images, so keep their pods there with a `nodeSelector`.")
    return [
        *notes,
        "A running pod keeps its old image until it is made anew, as by `kubectl rollout restart`.",
        "A node that is added or replaced later lacks these images: load them again then.",
        "A kubelet that is short of disk space removes images that no pod uses. For production, use a registry.",
    ]
