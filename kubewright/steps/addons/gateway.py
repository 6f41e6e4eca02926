"""Traefik's release is done once its Service has an address, and it has programmed the Gateway with that."""

from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api, Object, conditions, until
from kubewright.render.addons.gateway import NAMESPACE, RELEASE
from kubewright.steps.addons import classes, definitions

GROUP = "gateway.networking.k8s.io"
#: Traefik serves no route at all while it cannot watch one of these, and still reports that it is healthy.
WATCHED = {
    **{
        f"{plural}.{GROUP}": "v1"
        for plural in ("gatewayclasses", "gateways", "httproutes", "grpcroutes", "tlsroutes", "backendtlspolicies")
    },
    f"referencegrants.{GROUP}": "v1beta1",
}
_OF_RELEASE = f"labelSelector=app.kubernetes.io/instance%3D{RELEASE}-{NAMESPACE}"


def prepare(api: Api, values: dict[str, Any], chart: bytes) -> bytes:
    """Returns the chart without its definitions."""
    if values["ingressClass"].get("isDefaultClass") and values["ingressClass"].get("enabled", True):
        classes.refuse_second_default(api, RELEASE, "IngressClass", "ingressClass.isDefaultClass")
    groups = ("traefik.io", *([GROUP] if values["providers"]["kubernetesGateway"].get("enabled") else []))
    chart, texts = definitions.split(chart, groups)
    definitions.apply(api, RELEASE, texts, WATCHED)
    return chart


def verify(api: Api, seconds: int) -> None:
    def listed(path: str) -> list[Object]:
        return list((api.get(f"{path}?{_OF_RELEASE}") or {}).get("items", []))

    def services() -> list[Object]:
        found = listed(f"/api/v1/namespaces/{NAMESPACE}/services")
        return [each for each in found if each["spec"]["type"] == "LoadBalancer"]

    def gateways() -> list[Object]:
        return listed(f"/apis/{GROUP}/v1/gateways")

    if not until(seconds, lambda: all(each["status"]["loadBalancer"].get("ingress") for each in services())):
        query = "fieldSelector=involvedObject.kind%3DService,type%3DWarning"
        raise Diagnosis(
            RELEASE,
            "addon-not-ready",
            "its Service got no address",
            cause="other Services have all of `addons.load_balancer.addresses`, or the cloud made no load balancer",
            fix="fix that, or what is said below; then run `pulumi up` again",
            evidence="\n".join(
                it["message"] for it in api.get(f"/api/v1/namespaces/{NAMESPACE}/events?{query}")["items"]
            ),
        )
    has_address = bool(services())
    if not until(min(seconds, 120), lambda: all(_is_programmed(each, has_address) for each in gateways())):
        statuses = [
            it for each in gateways() for it in (each.get("status", {}), *each.get("status", {}).get("listeners", []))
        ]
        said = [
            it.get("message", "") for each in statuses for it in each.get("conditions", []) if it["status"] != "True"
        ]
        raise Diagnosis(
            RELEASE,
            "addon-not-ready",
            "Traefik did not program its Gateway",
            fix=f"fix what is said below or in `kubectl -n {NAMESPACE} logs deployment/traefik`; then run"
            " `pulumi up` again",
            evidence="\n".join(said),
        )


def _is_programmed(gateway: Object, has_address: bool) -> bool:
    """A listener whose certificate comes with a later chart or manifest is no reason to stop before those."""
    generation, status = gateway["metadata"]["generation"], gateway.get("status", {})
    seen = any(each.get("observedGeneration") == generation for each in conditions(gateway))
    listeners = {each["name"]: each["conditions"] for each in status.get("listeners", [])}
    plain = [each["name"] for each in gateway["spec"]["listeners"] if "tls" not in each]
    works = all(
        any((it["type"], it["status"]) == ("Programmed", "True") for it in listeners.get(name, [])) for name in plain
    )
    return seen and works and bool(status.get("addresses") or not has_address or len(plain) < len(listeners))
