"""One Helm release, and where its chart comes from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.spec.model import Chart


@dataclass(frozen=True)
class UpstreamChart:
    """A chart that kubewright pins."""

    repository: str
    name: str
    version: str
    #: Of the published archive, where its publisher gives one.
    sha256: str | None
    #: What its pods pull with kubewright's values.
    images: tuple[str, ...]
    #: The offline source: a Go module as `path@version`, and the chart's folder in it.
    module: tuple[str, str] | None = None


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    chart: UpstreamChart | Chart
    values: Mapping[str, Any]
    #: Nodes get Ready only with it, so it is installed first and waited for last.
    before_nodes: bool = False
    wait_seconds: int = 300
