"""Webhooks that the API server cannot call, and what that does to requests."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from kubewright.base.diagnosis import Diagnosis
from kubewright.live import services
from kubewright.live.stack import LiveCluster
from kubewright.remote.api import Api


class Backend(NamedTuple):
    """A Service, or with no namespace a host."""

    namespace: str
    name: str
    port: int

    @classmethod
    def of(cls, client: Any) -> "Backend":
        if service := client.get("service"):
            return cls(service["namespace"], service["name"], service.get("port", 443))
        url = urlsplit(client["url"])
        port = url.netloc.rpartition(":")[2]  # The API admits ports that `url.port` refuses.
        return cls("", url.hostname or "", int(port) if port.isdigit() else 443)


class Webhook(NamedTuple):
    title: str
    backend: Backend
    effect: str
    #: What to do if its server is gone for good.
    removal: str


def admission(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    webhooks = []
    for kind in ("validating", "mutating"):
        for each in api.get(f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations")["items"]:
            name = each["metadata"]["name"]
            removal = f"run `kubectl delete {kind}webhookconfiguration {name}`"
            for hook in each.get("webhooks", ()):
                title = f"the {kind} webhook {hook['name']} of {name}"
                webhooks.append(Webhook(title, Backend.of(hook["clientConfig"]), _effect(hook), removal))
    return _dead(cluster, api, webhooks)


def _effect(hook: Any) -> str:
    resources = sorted({resource for rule in hook.get("rules", ()) for resource in rule["resources"]})
    if not resources:
        return "it blocks nothing, as it has no rules"
    listed = ", ".join(resources[:5]) + (" and more" if resources[5:] else "")
    if hook["failurePolicy"] == "Ignore":
        return f"it blocks nothing, and the requests that it matches pass without it ({listed})"
    return f"it blocks the requests that it matches ({listed})"


def conversion(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    webhooks = []
    for each in api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]:
        name, spec = each["metadata"]["name"], each["spec"]
        if hook := spec.get("conversion", {}).get("webhook"):
            effect = "it blocks nothing, as there is only one version"
            if spec["versions"][1:]:
                effect = "it blocks requests for those objects in any version but the stored one"
            removal = f"set `spec.conversion` to `strategy: None` with `kubectl edit crd {name}`"
            title = f"the conversion webhook of {name}"
            webhooks.append(Webhook(title, Backend.of(hook["clientConfig"]), effect, removal))
    return _dead(cluster, api, webhooks)


def _dead(cluster: LiveCluster, api: Api, webhooks: Sequence[Webhook]) -> Iterator[Diagnosis]:
    causes = dict(_causes(api, {each.backend for each in webhooks}))
    for each in webhooks:
        if cause := causes.get(each.backend):
            seen, fix = (
                f"{each.title} is dead; {each.effect}",
                f"bring its server back; if that is gone, {each.removal}",
            )
            yield Diagnosis(cluster.name, "webhook-dead", seen, cause=cause, fix=fix)


def _causes(api: Api, backends: set[Backend]) -> Iterator[tuple[Backend, str]]:
    """A ready pod may listen on another port, or be behind a policy, so a controller also tries to connect."""
    servers = {}
    for backend in backends:
        host, title = backend.name, f"the Service {backend.namespace}/{backend.name}"
        if backend.namespace:
            service = api.get(services.path(backend.namespace, backend.name))
            spec = service["spec"] if service else {}
            host = spec.get("externalName") or spec.get("clusterIP", "")
            if "externalName" not in spec and (dead := services.why_dead(api, service, backend.port)):
                yield backend, f"{title} {dead}"
                continue
            if host == "None":
                yield backend, f"{title} is headless, and the API server needs a cluster IP"
                continue
        servers[backend] = f"[{host}]:{backend.port}" if ":" in host else f"{host}:{backend.port}"
    said = api.shell.script("reach.sh", *sorted({*servers.values()})) if servers else []
    closed = dict(why.split(": ", 1) for key, why in said if key == "closed")
    for backend, server in servers.items():
        if server in closed:
            title = f"the Service {backend.namespace}/{backend.name} at " if backend.namespace else ""
            yield backend, f"{api.shell.name} cannot connect to {title}{server}: {closed[server]}"
