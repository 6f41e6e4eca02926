"""One Helm release, and where its chart comes from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.spec.model import Chart


@dataclass(frozen=True)
class UpstreamChart:
    """A chart that kubewright pins."""

    #: Empty if its makers publish it nowhere, and `module` is then its source online too.
    repository: str
    name: str
    version: str
    #: Of the published archive, where its publisher gives one.
    sha256: str | None
    #: What its pods pull with kubewright's values, without the images that every node has anyway.
    #: Some go by the Kubernetes version, so take them from a release's chart, not from `CHARTS`.
    images: tuple[str, ...]
    #: The offline source: a Go module as `path@version`, and the chart's folder in it.
    module: tuple[str, str] | None = None
    #: That module's hash, as go.sum has it.
    module_sum: str | None = None
    #: Files to add to the module's chart, as path and text, in place of what only the published one holds.
    module_additions: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    chart: UpstreamChart | Chart
    values: Mapping[str, Any]
    #: Nodes get Ready only with it, so it is installed first and waited for last.
    before_nodes: bool = False
    wait_seconds: int = 300
