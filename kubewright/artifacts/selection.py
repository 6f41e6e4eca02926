"""Which artifacts a cluster file calls for. Add-ons are imported on use, so that a step starts quickly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubewright.artifacts import catalog
from kubewright.artifacts.catalog import Artifact, ChartArchive
from kubewright.artifacts.reference import Reference

if TYPE_CHECKING:
    from kubewright.addons.release import Release, UpstreamChart
    from kubewright.spec.model import Node, Spec


@dataclass(frozen=True)
class Delivery:
    artifacts: tuple[Artifact, ...]
    #: References, each of which is a `catalog.extra_image`.
    images: tuple[str, ...] = ()


def on_machine(spec: Spec, node: Node | None) -> Delivery:
    """What a node gets, or else the bastion."""
    version, role = spec.kubernetes.version, node.role if node else "bastion"
    artifacts = catalog.for_node(version, role, bool(node and node.runs_etcd))
    if role not in ("control-plane", "worker"):
        return Delivery(artifacts)
    # Helm even with no release in the file: the last one taken out has yet to be uninstalled.
    more = [*_addon_images(spec), *(["helm"] if role == "control-plane" else [])]
    return Delivery((*artifacts, *(catalog.artifact(name, version) for name in more)), images(spec))


def loaded_images(spec: Spec) -> dict[str, Artifact]:
    """The images that containerd is given on every node, by the names that pods call them."""
    own = [catalog.artifact(name, spec.kubernetes.version) for name in (*catalog.NODE_IMAGES, *_addon_images(spec))]
    extra = {Reference.parse(text).full_name: catalog.extra_image(text) for text in images(spec)}
    return {catalog.image_name(image): image for image in own} | extra


def images(spec: Spec, bundled: bool = False) -> tuple[str, ...]:
    """`artifacts.images`, and those of the pinned charts where nodes cannot be expected to pull them."""
    if not (bundled or spec.artifacts.bundle):
        return spec.artifacts.images
    from kubewright.addons import builtin
    from kubewright.addons.release import UpstreamChart

    pinned = [release.chart for release in builtin.releases(spec, "") if isinstance(release.chart, UpstreamChart)]
    return tuple(dict.fromkeys([*spec.artifacts.images, *(image for chart in pinned for image in chart.images)]))


def charts(spec: Spec) -> list[ChartArchive]:
    from kubewright.addons import builtin, own

    return list(filter(None, map(archive_of, [*builtin.releases(spec, ""), *own.releases(spec)])))


def archive_of(release: Release) -> ChartArchive | None:
    """None for a chart on the operator's disk."""
    from kubewright.addons.release import UpstreamChart

    chart = release.chart
    if isinstance(chart, UpstreamChart):
        return catalog.chart(chart.repository, chart.name, chart.version)
    if chart.repository and chart.version:
        return catalog.chart(chart.repository, chart.chart or release.name, chart.version)
    return None


def pin_of(archive: ChartArchive) -> UpstreamChart | None:
    from kubewright.addons.pins import CHARTS

    return next(
        (pin for pin in CHARTS.values() if catalog.chart(pin.repository, pin.name, pin.version) == archive), None
    )


def _addon_images(spec: Spec) -> list[str]:
    return ["metrics-server-image"] if spec.addons.metrics_server else []
