"""Rancher's local-path-provisioner: volumes as folders on the nodes' disks."""

from kubewright.catalog.charts import CHARTS, LOCAL_PATH_PROVISIONER
from kubewright.render.addons import pods
from kubewright.render.addons.release import Release
from kubewright.spec.model import Spec

RELEASE, NAMESPACE = "local-storage", "local-path-storage"
#: Any user of a pod may write to its volume, so the chart's folder for them keeps the host's own users out.
#: A folder of the user's choice may hold other things, and stays as it is.
_SETUP = """\
set -eu
mkdir -m 0777 -p "$VOL_DIR"
case $VOL_DIR in /opt/local-path-provisioner/*) chmod 0700 /opt/local-path-provisioner ;; esac"""


def release(spec: Spec) -> Release:
    probe = {"initialDelaySeconds": 0, "periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 60}
    values = {
        "fullnameOverride": "local-path-provisioner",
        "image": {**pods.image(pods.own_image(spec, "local-path-provisioner")), "pullPolicy": "IfNotPresent"},
        "helperImage": pods.image(pods.own_image(spec, "busybox")),
        # A pod whose `local` volume has lost its folder does not start. With `hostPath` it would get an empty one.
        "storageClass": {"defaultClass": True, "defaultVolumeType": "local", "provisionerName": LOCAL_PATH_PROVISIONER},
        "configmap": {"setup": _SETUP, "helperPod": {"tolerations": [{"operator": "Exists"}]}},
        "health": {"startupProbe": probe, "readinessProbe": probe, "livenessProbe": pods.PATIENT},
        "securityContext": {"runAsNonRoot": True, **pods.RESTRICTED},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "priorityClassName": "system-cluster-critical",
        "tolerations": pods.tolerations(spec),
        "podAnnotations": pods.annotations(spec),
    }
    return Release(RELEASE, NAMESPACE, CHARTS["local-storage"], values)
