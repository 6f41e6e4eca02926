"""Which artifacts a cluster file calls for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubewright.catalog import versions
from kubewright.catalog.charts import CHARTS, UpstreamChart, switched_on
from kubewright.catalog.reference import Reference
from kubewright.catalog.versions import Artifact, ChartArchive

if TYPE_CHECKING:  # Steps import this, and need no cluster file.
    from kubewright.spec.addon_keys import Chart
    from kubewright.spec.model import Spec
    from kubewright.spec.pool_keys import Node


@dataclass(frozen=True)
class Delivery:
    artifacts: tuple[Artifact, ...]
    #: References, each of which is a `versions.extra_image`.
    images: tuple[str, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {artifact.name: artifact.version for artifact in self.artifacts}


def on_machine(spec: Spec, node: Node | None) -> Delivery:
    """What a node gets, or else the bastion."""
    version, role = spec.kubernetes.version, node.role if node else "bastion"
    artifacts = versions.for_node(version, role, bool(node and node.runs_etcd))
    if role not in ("control-plane", "worker"):
        return Delivery(artifacts)
    # Helm even with no release in the file: the last one taken out has yet to be uninstalled.
    more = [*_addon_images(spec), *(["helm"] if role == "control-plane" else [])]
    return Delivery((*artifacts, *(versions.artifact(name, version) for name in more)), images(spec))


def loaded_images(spec: Spec) -> dict[str, Artifact]:
    """The images that containerd is given on every node, by the names that pods call them."""
    own = [versions.artifact(name, spec.kubernetes.version) for name in (*versions.NODE_IMAGES, *_addon_images(spec))]
    extra = {Reference.parse(text).full_name: versions.extra_image(text) for text in images(spec)}
    return {versions.image_name(image): image for image in own} | extra


def images(spec: Spec, bundled: bool = False) -> tuple[str, ...]:
    """`artifacts.images`, and those of the pinned charts where nodes cannot be expected to pull them."""
    if not (bundled or spec.artifacts.bundle):
        return spec.artifacts.images
    pinned = (image for chart in switched_on(spec).values() for image in chart.images)
    return tuple(dict.fromkeys([*spec.artifacts.images, *pinned]))


def charts(spec: Spec) -> list[ChartArchive]:
    every: dict[str, UpstreamChart | Chart] = {**switched_on(spec), **spec.addons.charts}
    return [found for name, chart in every.items() if (found := archive_of(name, chart))]


def archive_of(release: str, chart: UpstreamChart | Chart) -> ChartArchive | None:
    """None for a chart on the operator's disk."""
    if isinstance(chart, UpstreamChart):
        return versions.chart(chart.repository, chart.name, chart.version)
    if chart.repository and chart.version:
        return versions.chart(chart.repository, chart.chart or release, chart.version, chart.sha256 or "")
    return None


def pin_of(archive: ChartArchive) -> UpstreamChart | None:
    return next((pin for name, pin in CHARTS.items() if archive_of(name, pin) == archive), None)


def _addon_images(spec: Spec) -> list[str]:
    addons = spec.addons
    wanted = {
        "metrics-server-image": addons.metrics_server,
        **dict.fromkeys(("local-path-provisioner-image", "busybox-image"), addons.local_storage),
        **dict.fromkeys(("metallb-controller-image", "metallb-speaker-image"), bool(addons.load_balancer)),
        "traefik-image": addons.gateway,
    }
    return [name for name, on in wanted.items() if on]
