"""The OpenStack cloud controller and Cinder's CSI driver."""

import io
import json
import tarfile
from dataclasses import replace

from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.catalog.pins import CHARTS, CINDER_IMAGE, CLOUD_CONTROLLER_IMAGE, OPENSTACK_TAGS
from kubewright.catalog.release import Release
from kubewright.render.addons import pods
from kubewright.render.addons.cloud_conf import FOLDER, SECRET
from kubewright.render.addons.pods import Values
from kubewright.spec.model import BuiltinChart, Spec
from kubewright.spec.resolve import CONTROL_PLANE_TAINT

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


def releases(spec: Spec, cluster_id: str, digest: str) -> list[Release]:
    if not (spec.addons.cloud_controller or spec.addons.cinder_csi):
        return []
    from kubewright.backends.openstack import made

    cluster = made.cluster_name(spec.name, cluster_id)
    annotations = {**pods.annotations(spec), "kubewright.io/cloud-config": digest}
    minor = int(spec.kubernetes.version.split(".")[1])
    tag = OPENSTACK_TAGS[min(minor, max(OPENSTACK_TAGS))]
    found = []
    if spec.addons.cloud_controller:
        image = f"{CLOUD_CONTROLLER_IMAGE}:{tag}"
        found.append(_release("cloud-controller", image, _controller(spec, image, cluster, annotations)))
    if spec.addons.cinder_csi:
        image = f"{CINDER_IMAGE}:{tag}"
        found.append(_release("cinder-csi", image, _cinder(spec, image, cluster, annotations)))
    return found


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


def _release(name: BuiltinChart, image: str, values: Values) -> Release:
    chart = replace(CHARTS[name], images=(image, *CHARTS[name].images))
    # Pods cannot start on a new node until the controller has lifted its taint.
    return Release(name, "kube-system", chart, values, before_nodes=name == "cloud-controller")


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
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        "podAnnotations": annotations,
    }


def _cinder(spec: Spec, image: str, cluster: str, annotations: dict[str, str]) -> Values:
    return {
        "clusterID": cluster,
        "secret": {"enabled": True, "create": False, "hostMount": False, "name": SECRET},
        "priorityClassName": "system-node-critical",
        # The chart's own classes bind at once, in a zone where the pod may not fit.
        "storageClass": {"enabled": False, "custom": json.dumps(STORAGE_CLASS)},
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
