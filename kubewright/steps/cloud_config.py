"""Gives the cloud controller and Cinder's driver their settings and login."""

import base64
from typing import Any

from kubewright.base.errors import Failure
from kubewright.remote.api import Api, path_of, until
from kubewright.render.addons import cloud, cloud_conf, source_ranges
from kubewright.state.records import InCluster
from kubewright.steps.context import Context

EFFECT = "the cloud's settings and credential are stored in the cluster"
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": cloud_conf.SECRET, "namespace": "kube-system"}}
PODS = "/api/v1/namespaces/kube-system/pods"
#: How long a pod that mounts the Secret gets to end.
GRACE_SECONDS = 45


class Args(InCluster):
    digest: str
    refuse_source_ranges: bool = False


def run(args: Args, context: Context) -> None:
    data = {name: base64.b64encode(text.encode()).decode() for name, text in context.secrets.files.items()}
    with context.api(args.name) as api:
        if args.refuse_source_ranges:
            _refuse_source_ranges(api)
        else:
            allow_source_ranges(api)
        take_from_workers(api)
        api.apply({**SECRET, "data": data})


def delete(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        allow_source_ranges(api)
        api.delete(path_of(SECRET))


def _refuse_source_ranges(api: Api) -> None:
    for manifest in source_ranges.OBJECTS:
        api.apply(manifest)
    exposed = [each["metadata"] for each in api.get("/api/v1/services")["items"] if source_ranges.has_ranges(each)]
    if names := ", ".join(f"{each['namespace']}/{each['name']}" for each in exposed):
        raise Failure(
            f"the source ranges of these Services do not hold: {names}; {source_ranges.REASON}."
            " Do that with `kubectl edit` and where each Service comes from, then run `pulumi up` again"
        )


def allow_source_ranges(api: Api) -> None:
    for manifest in reversed(source_ranges.OBJECTS):
        api.delete(path_of(manifest))


def take_from_workers(api: Api) -> None:
    """Earlier releases gave the Secret to Cinder's pods on workers, whose kubelets would fetch the new login too."""
    changes = {
        f"daemonsets/{cloud.CINDER_NODE_PLUGIN}": {"volumes": [{"name": cloud.VOLUME, "secret": None, "emptyDir": {}}]},
        f"deployments/{cloud.CINDER_CONTROLLER}": {"nodeSelector": cloud.ON_CONTROLLERS},
    }

    def exposes(spec: dict[str, Any]) -> bool:
        mounted = (volume.get("secret", {}).get("secretName") for volume in spec.get("volumes", ()))
        return cloud_conf.SECRET in mounted and not cloud.ON_CONTROLLERS.items() <= spec.get("nodeSelector", {}).items()

    def holders() -> list[str]:
        pods = api.get(f"{PODS}?labelSelector=release%3Dcinder-csi")["items"]
        return [pod["metadata"]["name"] for pod in pods if exposes(pod["spec"])]

    for name, change in changes.items():
        path = f"/apis/apps/v1/namespaces/kube-system/{name}"
        if (found := api.get(path)) and exposes(found["spec"]["template"]["spec"]):
            api.call("PATCH", path, {"spec": {"template": {"spec": change}}}, "application/strategic-merge-patch+json")
    # Until its successor is ready, the Deployment would make the old pod again.
    sets = "/apis/apps/v1/namespaces/kube-system/replicasets"
    for old in api.get(f"{sets}?labelSelector=release%3Dcinder-csi")["items"]:
        if exposes(old["spec"]["template"]["spec"]):
            api.delete(f"{sets}/{old['metadata']['name']}")
    for name in holders():
        api.delete(f"{PODS}/{name}")
    if not until(GRACE_SECONDS, lambda: not holders()):
        for name in holders():  # A node may read the Secret for as long as the pod's object exists.
            api.delete(f"{PODS}/{name}", {"gracePeriodSeconds": 0})
