"""One Helm release."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.catalog.charts import UpstreamChart
from kubewright.spec.addon_keys import Chart


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    chart: UpstreamChart | Chart
    values: Mapping[str, Any]
    #: Nodes get Ready only with it, so it is installed first and waited for last.
    before_nodes: bool = False
    wait_seconds: int = 300
    #: The load balancer's, each as `first-last`.
    addresses: tuple[str, ...] = ()
