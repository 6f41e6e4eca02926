"""The OpenStack cloud controller and Cinder's CSI driver."""

import io
import json
import tarfile
from functools import partial
from typing import Any

import yaml

from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.base.tags import cloud_cluster_name
from kubewright.catalog.charts import CHARTS, switched_on
from kubewright.render.addons import pods
from kubewright.render.addons.cloud_conf import FOLDER, SECRET
from kubewright.render.addons.pods import Values
from kubewright.render.addons.release import Release
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.spec.model import Spec
from kubewright.spec.resolve import CONTROL_PLANE_TAINT

CONTROLLER = "cloud-controller"
ON_CONTROLLERS = {CONTROL_PLANE_TAINT.key: ""}
#: As Cinder's chart names them.
CINDER_CONTROLLER, CINDER_NODE_PLUGIN = "openstack-cinder-csi-controllerplugin", "openstack-cinder-csi-nodeplugin"
VOLUME = "cloud-config"
STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "cinder", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "cinder.csi.openstack.org",
    "reclaimPolicy": "Delete",
    "volumeBindingMode": "WaitForFirstConsumer",
    "allowVolumeExpansion": True,
}


def releases(spec: Spec, cluster_id: str, digest: str, volume_zone: str | None = None) -> list[Release]:
    cluster = cloud_cluster_name(spec.name, cluster_id)
    annotations = {**pods.annotations(spec), "kubewright.io/cloud-config": digest}
    charts = switched_on(spec)
    cinder = partial(_cinder, zone=volume_zone)
    return [
        # Pods cannot start on a new node until the controller has lifted its taint.
        Release(name, "kube-system", chart, values(spec, chart.images[0], cluster, annotations), name == CONTROLLER)
        for name, values in ((CONTROLLER, _controller), ("cinder-csi", cinder))
        if (chart := charts.get(name))
    ]


def storage_classes(release: str, chart: str, values: Values) -> list[dict[str, Any]]:
    """Those that Cinder's chart makes from these values."""
    if (release, chart) != ("cinder-csi", CHARTS["cinder-csi"].name):
        return []
    documents = yaml.load_all(values["storageClass"]["custom"] or "", TEXT_LOADER)
    return [each for each in documents if isinstance(each, dict) and each.get("kind") == "StorageClass"]


def amended(release: str, chart: str, archive: bytes) -> bytes:
    """Cinder's chart gives the Secret to both of its pods or to neither, though the node plugin needs no login."""
    if (release, chart) != ("cinder-csi", CHARTS["cinder-csi"].name):
        return archive
    secret, changed, packed = b"secret:\n            secretName: {{ .Values.secret.name }}", 0, io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(archive)) as source, tarfile.open(fileobj=packed, mode="w:gz") as target:
        for member in source:
            file = source.extractfile(member)
            content = file.read() if file else b""
            if member.name.endswith("/templates/nodeplugin-daemonset.yaml"):
                changed += content.count(secret)
                content = content.replace(secret, b"emptyDir: {}")
                member.size = len(content)
            target.addfile(member, io.BytesIO(content))
    if changed != 1:
        raise Failure(
            "addons.cinder_csi: this is not the chart that kubewright pins, and it might give the cloud's login to"
            " every node; have your mirror serve the published one"
        )
    return packed.getvalue()


def _controller(spec: Spec, image: str, cluster: str, annotations: dict[str, str]) -> Values:
    return {
        "image": pods.image(image),
        "cluster": {"name": cluster},
        "secret": {"enabled": True, "create": False, "name": SECRET},
        "enabledControllers": ["cloud-node", "cloud-node-lifecycle", "service"],
        # It runs on the host's network, and so needs no Service, pod network or cluster DNS.
        "dnsPolicy": "Default",
        "extraEnv": [
            {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
            {"name": "KUBERNETES_SERVICE_PORT", "value": str(layout.BALANCER_PORT)},
        ],
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-node-critical",
        # In place of the chart's, which are the control plane's keys and a folder under /usr.
        "extraVolumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "16Mi"}}],
        "extraVolumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": {**pods.RESTRICTED},
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        "podAnnotations": annotations,
    }


def _cinder(spec: Spec, image: str, cluster: str, annotations: dict[str, str], zone: str | None) -> Values:
    storage_class = STORAGE_CLASS | ({"parameters": {"availability": zone}} if zone else {})
    return {
        "clusterID": cluster,
        "secret": {"enabled": True, "create": False, "hostMount": False, "name": SECRET},
        "priorityClassName": "system-node-critical",
        # The chart's own classes bind at once, in a zone where the pod may not fit.
        "storageClass": {"enabled": False, "custom": json.dumps(storage_class)},
        "csi": {
            "plugin": {
                "image": pods.image(image),
                "volumes": [],
                "volumeMounts": [{"name": VOLUME, "mountPath": FOLDER, "readOnly": True}],
                "nodePlugin": {"dnsPolicy": "Default", "podAnnotations": annotations},
                "controllerPlugin": {
                    "nodeSelector": ON_CONTROLLERS,
                    "tolerations": pods.tolerations(spec),
                    "podAnnotations": annotations,
                },
            }
        },
    }
