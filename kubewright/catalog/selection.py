"""Which artifacts a cluster file calls for. Add-ons are imported on use, so that a step starts quickly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubewright.catalog import versions
from kubewright.catalog.reference import Reference
from kubewright.catalog.versions import Artifact, ChartArchive

if TYPE_CHECKING:
    from kubewright.catalog.release import Release, UpstreamChart
    from kubewright.spec.model import Node, Spec


@dataclass(frozen=True)
class Delivery:
    artifacts: tuple[Artifact, ...]
    #: References, each of which is a `versions.extra_image`.
    images: tuple[str, ...] = ()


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
    from kubewright.catalog.release import UpstreamChart
    from kubewright.render.addons import builtin

    pinned = [release.chart for release in builtin.releases(spec, "") if isinstance(release.chart, UpstreamChart)]
    return tuple(dict.fromkeys([*spec.artifacts.images, *(image for chart in pinned for image in chart.images)]))


def charts(spec: Spec) -> list[ChartArchive]:
    from kubewright.render.addons import builtin, own

    return list(filter(None, map(archive_of, [*builtin.releases(spec, ""), *own.releases(spec)])))


def archive_of(release: Release) -> ChartArchive | None:
    """None for a chart on the operator's disk."""
    from kubewright.catalog.release import UpstreamChart

    chart = release.chart
    if isinstance(chart, UpstreamChart):
        return versions.chart(chart.repository, chart.name, chart.version)
    if chart.repository and chart.version:
        return versions.chart(chart.repository, chart.chart or release.name, chart.version)
    return None


def pin_of(archive: ChartArchive) -> UpstreamChart | None:
    from kubewright.catalog.pins import CHARTS

    return next(
        (pin for pin in CHARTS.values() if versions.chart(pin.repository, pin.name, pin.version) == archive), None
    )


def _addon_images(spec: Spec) -> list[str]:
    return ["metrics-server-image"] if spec.addons.metrics_server else []
