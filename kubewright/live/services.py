"""Why a Service that the cluster itself depends on cannot answer."""

from typing import Any

from kubewright.remote.api import Api


def path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/services/{name}"


def why_dead(api: Api, service: Any, port: int) -> str | None:
    """As the end of a sentence about it. None if that port has a ready endpoint."""
    if not service:
        return "does not exist"
    names = {each.get("name", "") for each in service["spec"].get("ports", ()) if each["port"] == port}
    if not names:
        return f"has no port {port}"
    namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
    query = f"labelSelector=kubernetes.io/service-name%3D{name}"
    for part in api.get(f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?{query}")["items"]:
        has_port = any(each.get("name", "") in names for each in part.get("ports") or ())
        # An endpoint that does not say counts as ready.
        if has_port and any(each.get("conditions", {}).get("ready", True) for each in part.get("endpoints") or ()):
            return None
    return "has no ready endpoint"
