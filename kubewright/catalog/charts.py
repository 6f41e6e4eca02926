"""The upstream charts and their images. Copy each digest from the publisher's index.yaml."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Steps import this, and need no cluster file.
    from kubewright.spec.addon_keys import BuiltinChart
    from kubewright.spec.model import Spec


@dataclass(frozen=True)
class UpstreamChart:
    """A chart that kubewright pins."""

    #: Empty if `module` is its source online too: its makers publish it nowhere, or it has no other pinned hash.
    repository: str
    name: str
    version: str
    #: Of the published archive, where its publisher gives one.
    sha256: str | None
    #: What its pods pull with kubewright's values, without the images that every node has anyway.
    #: Some go by the Kubernetes version, so take them from `switched_on`.
    images: tuple[str, ...]
    #: The offline source: a Go module as `path@version`, and the chart's folder in it.
    module: tuple[str, str] | None = None
    #: That module's hash, as go.sum has it.
    module_sum: str | None = None
    #: Files to add to the module's chart, as path and text, in place of what only the published one holds.
    module_additions: tuple[tuple[str, str], ...] = ()
    #: Another module, its hash, and its folder of definitions that join the chart's `crds/`.
    module_definitions: tuple[str, str, str] | None = None


LOCAL_PATH_PROVISIONER = "rancher.io/local-path"
NETWORK_POLICY_IMAGE = "registry.k8s.io/networking/kube-network-policies:v1.1.1"
CLOUD_CONTROLLER_IMAGE = "registry.k8s.io/provider-os/openstack-cloud-controller-manager"
CINDER_IMAGE = "registry.k8s.io/provider-os/cinder-csi-plugin"
#: The tag of those two, by Kubernetes' minor version.
OPENSTACK_TAGS = {32: "v1.32.1", 33: "v1.33.1", 34: "v1.34.1", 35: "v1.35.0", 36: "v1.36.0"}

_OPENSTACK_REPOSITORY = "https://kubernetes.github.io/cloud-provider-openstack"
_OPENSTACK_MODULE = "k8s.io/cloud-provider-openstack@v1.36.0"
_OPENSTACK_SUM = "h1:CRv/S82TdP8M12Ox7ln0KK+Q4Xj+qUI39IAFwK25i/w="
# The controller's chart takes one template, for labels that select nothing, from a library that its module lacks.
_LABEL_LIBRARY = (
    ("charts/common/Chart.yaml", "apiVersion: v2\nname: common\ntype: library\nversion: 2.14.1\n"),
    (
        "charts/common/templates/_labels.tpl",
        '{{- define "common.labels.standard" -}}\napp.kubernetes.io/instance: {{ .Release.Name }}\n{{- end -}}\n',
    ),
)

CHARTS: dict[BuiltinChart, UpstreamChart] = {
    "metrics-server": UpstreamChart(
        repository="https://kubernetes-sigs.github.io/metrics-server",
        name="metrics-server",
        version="3.13.0",
        sha256="fb929902e3b7565663cdd1734f31d63735c932be1541a7228b5aeef6d2348a1f",
        images=(),
        module=("sigs.k8s.io/metrics-server@v0.8.1", "charts/metrics-server"),
        module_sum="h1:bOz2z3MUZaAaedp1X/mEc1meYguYhI+2d0l773Cz3aI=",
    ),
    # The chart of v1.1.1 differs from this one in the image's tag alone.
    "network-policy": UpstreamChart(
        repository="",
        name="kube-network-policies",
        version="0.0.1",
        sha256=None,
        images=(NETWORK_POLICY_IMAGE,),
        module=("sigs.k8s.io/kube-network-policies@v0.8.0", "charts/kube-network-policies"),
        module_sum="h1:dzecRNzdmg+VmHEQWTIjxnCgf412J+8CKHqbKgCiWkk=",
    ),
    "cloud-controller": UpstreamChart(
        repository=_OPENSTACK_REPOSITORY,
        name="openstack-cloud-controller-manager",
        version="2.36.0",
        sha256="a75b3454cb34c9c59969f6680719e3e301f863a8cf7a5be5d1da08e88f8f6b21",
        images=(),
        module=(_OPENSTACK_MODULE, "charts/openstack-cloud-controller-manager"),
        module_sum=_OPENSTACK_SUM,
        module_additions=_LABEL_LIBRARY,
    ),
    "cinder-csi": UpstreamChart(
        repository=_OPENSTACK_REPOSITORY,
        name="openstack-cinder-csi",
        version="2.36.0",
        sha256="be7006784e647493fb91c722926e2c61b5b29741ec26b58540def409e77bc11f",
        images=(
            "registry.k8s.io/sig-storage/csi-attacher:v4.10.0",
            "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.15.0",
            "registry.k8s.io/sig-storage/csi-provisioner:v5.3.0",
            "registry.k8s.io/sig-storage/csi-resizer:v1.14.0",
            "registry.k8s.io/sig-storage/csi-snapshotter:v8.4.0",
            "registry.k8s.io/sig-storage/livenessprobe:v2.17.0",
        ),
        module=(_OPENSTACK_MODULE, "charts/cinder-csi-plugin"),
        module_sum=_OPENSTACK_SUM,
    ),
    "flannel": UpstreamChart(
        repository="https://flannel-io.github.io/flannel",
        name="flannel",
        version="v0.28.11",
        sha256=None,
        images=("ghcr.io/flannel-io/flannel:v0.28.11", "ghcr.io/flannel-io/flannel-cni-plugin:v1.10.0-flannel1"),
        module=("github.com/flannel-io/flannel@v0.28.11", "chart/kube-flannel"),
        module_sum="h1:dCnSILFQRGSXojILlQT9Th+9lefUNAL/znZXK9UDNOA=",
    ),
    "cilium": UpstreamChart(
        repository="https://helm.cilium.io",
        name="cilium",
        version="1.20.2",
        sha256="b2afd87b7f75f875f92a14559f14f59b7babbb479d968e3fd625a20bf30ec20e",
        images=("quay.io/cilium/cilium:v1.20.2", "quay.io/cilium/operator-generic:v1.20.2"),
        module=("github.com/cilium/cilium@v1.20.2", "install/kubernetes/cilium"),
        module_sum="h1:dqiEGIcXc+gqCLYG/l7VCFJ8GHyb4HUrwbZOpkX5dL8=",
    ),
    "local-storage": UpstreamChart(
        repository="",
        name="local-path-provisioner",
        version="0.0.37",
        sha256=None,
        images=(),
        module=("github.com/rancher/local-path-provisioner@v0.0.37", "deploy/chart/local-path-provisioner"),
        module_sum="h1:xRGhYXH31HtfbYWA9Qe8zAqCmHuw4dDRZNrDlWe0OQg=",
    ),
    "load-balancer": UpstreamChart(
        repository="",
        name="metallb",
        version="0.16.2",
        sha256=None,
        images=(),
        module=("go.universe.tf/metallb@v0.16.2", "charts/metallb"),
        module_sum="h1:RCSAGoZmqcvTg0e56+Okbwz8iTuQVX30JpKX5mYEPUM=",
    ),
    # The archive is cached by the chart's version, so change the Gateway API's only together with that.
    "gateway": UpstreamChart(
        repository="",
        name="traefik",
        version="41.6.0",
        sha256=None,
        images=(),
        module=("github.com/traefik/traefik-helm-chart@v41.6.0+incompatible", "traefik"),
        module_sum="h1:S2hlx62RaB97UEDu0NE2tSoNTWp7cOyHmI5zpdEHBH0=",
        module_definitions=(
            "sigs.k8s.io/gateway-api@v1.6.3",
            "h1:lKpJa5bGlraC/QeACvCpsHLdmO6y0iKfzVl6gzaFEYc=",
            "config/crd/standard",
        ),
    ),
    # From 3.32 on, the CRDs are a release of their own. The operator starts the images under calico/.
    "calico": UpstreamChart(
        repository="https://docs.tigera.io/calico/charts",
        name="tigera-operator",
        version="v3.31.7",
        sha256=None,
        images=(
            "quay.io/tigera/operator:v1.40.15",
            *(f"quay.io/calico/{name}:v3.31.7" for name in ("cni", "kube-controllers", "node", "typha")),
        ),
    ),
}


def switched_on(spec: Spec) -> dict[str, UpstreamChart]:
    """By release. The first image of the cloud's two is the one that goes by the Kubernetes version."""
    addons, minor = spec.addons, spec.kubernetes.minor
    wanted = {
        spec.network.plugin: True,
        "network-policy": addons.network_policy,
        "cloud-controller": addons.cloud_controller,
        "cinder-csi": addons.cinder_csi,
        "metrics-server": addons.metrics_server,
        "local-storage": addons.local_storage,
        "load-balancer": bool(addons.load_balancer),
        "gateway": addons.gateway,
    }
    pins: dict[str, UpstreamChart] = dict(CHARTS.items())
    for name, image in (("cloud-controller", CLOUD_CONTROLLER_IMAGE), ("cinder-csi", CINDER_IMAGE)):
        tagged = f"{image}:{OPENSTACK_TAGS[min(minor, max(OPENSTACK_TAGS))]}"
        pins[name] = replace(pins[name], images=(tagged, *pins[name].images))
    return {name: pins[name] for name, on in wanted.items() if on and name in pins}
