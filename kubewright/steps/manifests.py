"""Applies Kubernetes objects, and waits for the Deployments among them."""

from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.api import Api, path_of, until


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        for manifest in arguments["objects"]:
            api.apply(manifest)
        for manifest in arguments["objects"]:
            if manifest["kind"] == "Deployment" and not nodes.awaits_network(api, arguments):
                _await_rollout(api, manifest)


def _await_rollout(api: Api, manifest: dict[str, Any]) -> None:
    metadata = manifest["metadata"]
    selector = ",".join(f"{key}%3D{value}" for key, value in manifest["spec"]["selector"]["matchLabels"].items())
    pods = f"/api/v1/namespaces/{metadata['namespace']}/pods"

    def rolled_out() -> bool:
        deployment = api.get(path_of(manifest))
        status, wanted = deployment["status"], deployment["spec"]["replicas"]
        current = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
        return current and all(
            status.get(key) == wanted for key in ("replicas", "updatedReplicas", "availableReplicas")
        )

    def crashing() -> list[str]:
        return [
            pod["metadata"]["name"]
            for pod in api.get(f"{pods}?labelSelector={selector}")["items"]
            for status in pod["status"].get("containerStatuses", [])
            if status["state"].get("waiting", {}).get("reason") == "CrashLoopBackOff"
            and "deletionTimestamp" not in pod["metadata"]
        ]

    for name in crashing():  # Their back-off would outlast whatever the user has fixed since.
        api.delete(f"{pods}/{name}")
    until(180, lambda: rolled_out() or bool(crashing()))
    if not rolled_out():
        listed = api.get(f"{pods}?labelSelector={selector}")["items"]
        raise Diagnosis(
            metadata["name"],
            "pod-not-running",
            f"the Deployment {metadata['namespace']}/{metadata['name']} did not become available",
            fix="fix what its pods say, then run `pulumi up` again",
            evidence="\n".join(pod_story(api, metadata["namespace"], pod["metadata"]["name"]) for pod in listed),
        )


def pod_story(api: Api, namespace: str, name: str) -> str:
    """A pod's warnings and last lines."""
    base = f"/api/v1/namespaces/{namespace}"
    events = api.get(f"{base}/events?fieldSelector=involvedObject.name%3D{name},type%3DWarning")["items"]
    status, log = api.request("GET", f"{base}/pods/{name}/log?tailLines=5")
    return "\n".join([*(f"{name}: {event['message']}" for event in events), log if status == 200 else ""])
