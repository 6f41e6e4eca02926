"""The cluster file's keys under `addons`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from kubewright.spec import chart_source, keys
from kubewright.spec.constraints import Between, Check, FreeForm, Ordered, Text
from kubewright.spec.section import ExistingFile, Name, Section, Variable, entry

BuiltinChart = Literal[
    "metrics-server",
    "network-policy",
    "cloud-controller",
    "cinder-csi",
    "flannel",
    "cilium",
    "calico",
    "local-storage",
    "load-balancer",
    "gateway",
]
ChartValues = Annotated[dict[str, Any], FreeForm()]


class Chart(Section):
    path: Annotated[Path, Check(chart_source.path)] | None = entry("A chart's folder or `.tgz` file.", default=None)
    repository: Annotated[str, Check(chart_source.repository)] | None = entry(
        "Instead of `path`: an `https://` or `oci://` repository.", default=None
    )
    chart: Annotated[str, Check(chart_source.name)] | None = entry(
        "The chart's name there, if not the release's.", default=None
    )
    version: Annotated[str, Check(chart_source.version)] | None = entry(
        "The chart's exact version there.", default=None
    )
    sha256: Annotated[str, Check(chart_source.sha256)] | None = entry(
        "The digest of its archive there, in place of the one in the repository's index.", default=None
    )
    namespace: Name | None = entry("By default, one named like the release.", default=None)
    values: ChartValues = entry("The chart's values. Previews show them.", default={})
    values_files: tuple[ExistingFile, ...] = entry(
        "YAML files of values, as for `helm --values`. A later one counts over an earlier one, and `values` over all.",
        default=(),
    )
    secret_values_env: Variable | None = entry(
        "A variable with more values as YAML, kept out of diffs, logs and clear state.", default=None
    )
    before_nodes: bool = entry(
        "Installs it before the nodes join, which a pod network of your own needs.", default=False
    )
    wait_seconds: Annotated[int, Between(1, 1800)] = entry(
        "How long it gets to be ready, or longer while its pods get on.", default=300
    )


class LoadBalancer(Section):
    addresses: tuple[Annotated[str, Text("line")], ...] = entry(
        "Free addresses on the nodes' link, each as an address, a CIDR or `first-last`."
        " On `local`, by default, spare ones of `network.nodes`.",
        default=(),
    )


class Addons(Section):
    metrics_server: bool = entry("Serves `kubectl top` and autoscalers.", default=True)
    network_policy: bool = entry(
        "Also runs kube-network-policies on the `builtin` and `flannel` networks."
        " They enforce NetworkPolicy either way.",
        default=False,
    )
    control_plane_metrics: bool = entry(
        "Lets Prometheus scrape etcd, the controller manager, the scheduler and kube-proxy.", default=False
    )
    cloud_controller: bool = entry("On OpenStack: Services get Octavia load balancers.", default=False)
    cinder_csi: bool = entry("On OpenStack: volumes from Cinder, as the default class.", default=False)
    local_storage: bool = entry("Off OpenStack: folders on the nodes' disks, as the default class.", default=False)
    load_balancer: LoadBalancer | None = entry("Off OpenStack: addresses for Services, from MetalLB.", default=None)
    gateway: bool = entry("Serves the Gateway API and Ingress, with Traefik.", default=False)
    values: dict[BuiltinChart, ChartValues] = entry(
        "Values for these add-ons' charts and `network.plugin`'s, over kubewright's own.", default={}
    )
    charts: Annotated[dict[Name, Chart], Ordered()] = entry(
        "Helm releases of your own, by name, installed in this order.", default={}
    )
    manifests: tuple[Annotated[Path, Check(keys.manifest_path)], ...] = entry(
        "YAML files of objects to apply, or folders of them, in order.", default=()
    )
