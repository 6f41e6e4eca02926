"""Puts images into the containerd of a cluster's nodes, with no registry."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from kubewright.base import layout
from kubewright.base.deadline import Deadline
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.catalog.reference import Reference
from kubewright.live import image_archive
from kubewright.live.image_archive import Image
from kubewright.live.stack import LiveCluster
from kubewright.remote.shell import Shell
from kubewright.steps.stored_cluster import AT_ONCE

IMPORT = (f"{layout.BIN}/ctr", "--namespace=k8s.io", "images", "import", "--local")
LIST = (f"{layout.BIN}/crictl", "images", "--output=json")
#: The CRI learns of an import by an event.
CRI_SECONDS = 30


@dataclass
class Outcome:
    """On one node, by the names that pods use."""

    loaded: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    other_architecture: list[str] = field(default_factory=list)
    error: str | None = None


def pod_name(image: Image) -> str:
    """As `docker images` or `podman images` shows it. containerd completes it to the same full name."""
    short = image.name.removeprefix("docker.io/").removeprefix("library/")
    return short if Reference.parse(short).full_name == image.name else image.name


def platforms(cluster: LiveCluster, pool: str | None) -> dict[str, str]:
    """By node that runs pods."""
    pools: dict[str, dict[str, str]] = {}
    for name, node in sorted(cluster.prior.nodes.items()):
        if node.contact and node.facts and node.setup and node.setup.kubelet:
            if not (named := re.fullmatch(r"pool/(.+)/setup", node.contact.setup)):
                raise Failure(f"An earlier release of kubewright has set up {name}. Run `pulumi up` first.")
            pools.setdefault(named[1], {})[name] = f"linux/{node.facts.arch}"
    if not pools:
        raise Failure("The stack has no node that runs pods yet. Finish it with `pulumi up`.")
    if pool is not None and pool not in pools:
        raise Failure(f"No pool {pool!r} has a node that runs pods. These have: {', '.join(sorted(pools))}.")
    return {name: platform for each in pools if pool in (None, each) for name, platform in pools[each].items()}


def load(
    cluster: LiveCluster, nodes: Mapping[str, str], images: Sequence[Image], say: Callable[[str], None]
) -> dict[str, Outcome]:
    """`nodes` have their platforms. One that fails keeps no other from its images."""
    names = list(dict.fromkeys(map(pod_name, images)))
    for name in names:
        built_for = {image.platform for image in images if pod_name(image) == name}
        if built_for.isdisjoint(needed := sorted(set(nodes.values()))):
            raise Failure(
                f"{name} is built for {', '.join(sorted(built_for))}, and the nodes run {', '.join(needed)}. "
                f"Build it with `--platform {needed[0]}`, and save it again."
            )

    def on(node: str) -> Outcome:
        fitting = {pod_name(image): image for image in images if image.platform == nodes[node]}
        outcome = Outcome(other_architecture=[name for name in names if name not in fitting])
        try:
            if fitting:
                with cluster.connected(node) as shell:
                    outcome.loaded = list(map(pod_name, _import(shell, nodes[node], list(fitting.values()), say)))
                outcome.already_there = [name for name in fitting if name not in outcome.loaded]
        except Failure as failure:
            outcome.error = str(failure)
        return outcome

    with ThreadPoolExecutor(AT_ONCE) as threads:
        return dict(zip(nodes, threads.map(on, nodes), strict=True))


def _import(shell: Shell, platform: str, images: Sequence[Image], say: Callable[[str], None]) -> list[Image]:
    """Returns those that the node lacked."""
    if wanted := _unseen(shell, images):
        size = sum(blob.size for blob in {blob for image in wanted for _, blob in image.layers})
        say(f"{shell.name}: sending {size / 2**20:.1f} MiB")
        shell.feed(*IMPORT, f"--platform={platform}", "-", chunks=image_archive.stream(wanted))
        deadline = Deadline(CRI_SECONDS)
        while unseen := _unseen(shell, wanted):
            if deadline.passed():
                seen = f"containerd has imported {pod_name(unseen[0])}, but its CRI does not show it to the kubelet"
                fix = "read `journalctl -u containerd` there, then load the image again"
                raise Diagnosis(shell.name, "step-failed", seen, fix=fix)
            time.sleep(0.2)
    return wanted


def _unseen(shell: Shell, images: Sequence[Image]) -> list[Image]:
    """Those whose name the CRI does not know, or knows for another image."""
    listed = json.loads(shell.output(*LIST)).get("images") or ()
    known = {(name, each["id"]) for each in listed for name in each.get("repoTags") or ()}
    return [image for image in images if (image.name, image.id) not in known]
