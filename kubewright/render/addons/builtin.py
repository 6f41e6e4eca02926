"""The releases that a cluster file switches on."""

from dataclasses import replace

from kubewright.catalog.charts import CHARTS
from kubewright.render.addons import cloud, gateway, load_balancer, local_storage, networks, pods
from kubewright.render.addons.release import Release
from kubewright.spec.kubelet import merged
from kubewright.spec.model import Spec


def releases(
    spec: Spec, cluster_id: str, cloud_digest: str = "", node_link: str = "", volume_zone: str | None = None
) -> list[Release]:
    """Each is named by its key in `CHARTS`. A new `cloud_digest` restarts the pods that read cloud.conf.

    `node_link` is an address that every node reaches from its own.
    """
    found = [*networks.releases(spec, node_link), *cloud.releases(spec, cluster_id, cloud_digest, volume_zone)]
    if spec.addons.metrics_server:
        found.append(Release("metrics-server", "kube-system", CHARTS["metrics-server"], _metrics_server(spec)))
    found += [local_storage.release(spec)] if spec.addons.local_storage else []
    found += [load_balancer.release(spec)] if spec.addons.load_balancer else []
    found += [gateway.release(spec)] if spec.addons.gateway else []
    over = {str(name): values for name, values in spec.addons.values.items()}
    return [replace(release, values=merged(release.values, over.get(release.name, {}))) for release in found]


def _metrics_server(spec: Spec) -> pods.Values:
    """It verifies kubelets with the CA that every pod gets. It has no disruption budget, so it holds up no drain."""
    return {
        "image": {**pods.image(pods.own_image(spec, "metrics-server")), "pullPolicy": "IfNotPresent"},
        "defaultArgs": [
            "--cert-dir=/tmp",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-use-node-status-port",
            # It is ready after its second round, and allows no shorter one.
            "--metric-resolution=10s",
            "--kubelet-request-timeout=8s",
        ],
        "readinessProbe": {"initialDelaySeconds": 0, "periodSeconds": 1, "timeoutSeconds": 3, "failureThreshold": 15},
        "livenessProbe": pods.PATIENT,
        "resources": {"requests": {"cpu": "50m", "memory": "100Mi"}},
        "tolerations": pods.tolerations(spec),
        "podAnnotations": pods.annotations(spec),
    }
