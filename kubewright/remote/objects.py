"""Finds objects in a running cluster: where each is, and what would go with it."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from kubewright.remote.api import Api, Object
from kubewright.spec import deletions, manifests

#: Kubernetes makes these by itself, or they say nothing once their pods and Services are gone.
_PASSING_KINDS = ("Event", "Event.events.k8s.io", "Endpoints", "Lease.coordination.k8s.io")
_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
_MOST_OWNERS = 8


class Entry(NamedTuple):
    version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Object, namespace: str = "default") -> "Entry":
        metadata = body["metadata"]
        return cls(body["apiVersion"], body["kind"], metadata.get("namespace") or namespace, metadata["name"])

    @property
    def group(self) -> str:
        return self.version.rpartition("/")[0]

    @property
    def label(self) -> str:
        return deletions.normal(manifests.label(*self))

    @property
    def type(self) -> str:
        return self.label.partition(" ")[0]

    @property
    def is_container(self) -> bool:
        """Other objects are made in it or of it."""
        return self.type in (deletions.NAMESPACE, deletions.DEFINITION)


class ClusterObjects:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._resources: dict[str, list[Object]] = {}

    def path(self, entry: Entry) -> str | None:
        """None if the cluster knows no such kind."""
        for version in self._versions(entry):
            if version not in self._resources:
                self._resources[version] = (self._api.get(_base(version)) or {}).get("resources", [])
            for resource in self._resources[version]:
                if resource["kind"] == entry.kind and "/" not in resource["name"]:
                    place = f"/namespaces/{quote(entry.namespace, safe='')}" if resource["namespaced"] else ""
                    return f"{_base(version)}{place}/{resource['name']}/{quote(entry.name, safe='')}"
        return None

    def get(self, entry: Entry) -> Object | None:
        """None too for one that is being deleted."""
        found: Object | None = self._api.get(path) if (path := self.path(entry)) else None
        return None if not found or "deletionTimestamp" in found["metadata"] else found

    def with_data(self, entries: list[Entry]) -> list[Entry]:
        """Those that exist and hold data, or that own a claim, as a StatefulSet or an operator's database may."""
        live = {entry: found["metadata"]["uid"] for entry in entries if (found := self.get(entry))}
        claims = self._listed("v1", "PersistentVolumeClaim", "/api/v1/persistentvolumeclaims") if live else ()
        # A pod's own claim is scratch space.
        kept = (claim for claim in claims if all(owner["kind"] != "Pod" for owner in _owners(claim)))
        owners = {owner["metadata"]["uid"] for claim in kept for owner in self._lineage(claim) if owner}
        return [entry for entry, uid in live.items() if deletions.holds_data(entry.label) or uid in owners]

    def is_in_use(self, container: Entry, goes: Callable[[Object], bool] = lambda _: False) -> bool:
        """Whether a Namespace or a definition holds an object that would last, were those that `goes` picks deleted."""
        if not (found := self.get(container)):
            return False
        lists = self._lists_in(container.name) if container.type == deletions.NAMESPACE else _lists_of(found)
        if lists is None:
            return True
        held = (each for listed in lists for each in self._listed(*listed))
        own = (each for each in held if (each["kind"], each["metadata"]["name"]) not in _IN_EVERY_NAMESPACE)
        return any(all(link and not goes(link) for link in self._lineage(each)) for each in own)

    def _lineage(self, body: Object) -> Iterator[Object | None]:
        """The object, its owner, and so on. It ends with None if one is gone or going, and the object with it."""
        link = None if "deletionTimestamp" in body["metadata"] else body
        for _ in range(_MOST_OWNERS):
            yield link
            if not link or not _owners(link):
                return
            namespace = link["metadata"].get("namespace", "default")
            owners = (Entry(each["apiVersion"], each["kind"], namespace, each["name"]) for each in _owners(link))
            link = next(filter(None, map(self.get, owners)), None)

    def _lists_in(self, namespace: str) -> list[tuple[str, str, str]] | None:
        """None if part of the API does not answer, so that nobody can tell what the namespace holds."""
        found: dict[str, tuple[str, str, str]] = {}
        served = [each["groupVersion"] for group in self._api.get("/apis")["groups"] for each in group["versions"]]
        for version in ("v1", *served):
            status, text = self._api.request("GET", _base(version))
            if status not in (200, 404):
                return None
            for resource in json.loads(text)["resources"] if status == 200 else ():
                kind = Entry(version, resource["kind"], "", "-").type
                if resource["namespaced"] and {"list", "delete"} <= {*resource["verbs"]} and kind not in _PASSING_KINDS:
                    path = f"{_base(version)}/namespaces/{quote(namespace, safe='')}/{resource['name']}"
                    found.setdefault(kind, (version, resource["kind"], path))
        return list(found.values())

    def _listed(self, version: str, kind: str, path: str) -> Iterator[Object]:
        after = ""
        while page := self._api.get(f"{path}?limit=100&continue={quote(after, safe='')}"):
            yield from ({**each, "apiVersion": version, "kind": kind} for each in page["items"])
            if not (after := page.get("metadata", {}).get("continue")):
                return

    def _versions(self, entry: Entry) -> Iterator[str]:
        yield entry.version
        if entry.group:  # Its own may be served no more.
            group = self._api.get(f"/apis/{quote(entry.group)}") or {}
            yield from (each["groupVersion"] for each in group.get("versions", []))


def _lists_of(definition: Object) -> list[tuple[str, str, str]] | None:
    """None if no version is served: objects may be stored all the same."""
    spec = definition["spec"]
    served = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]]
    return [(each, spec["names"]["kind"], f"{_base(each)}/{spec['names']['plural']}") for each in served[:1]] or None


def _owners(body: Object) -> list[Object]:
    return body["metadata"].get("ownerReferences") or []


def _base(version: str) -> str:
    return f"/{'apis' if '/' in version else 'api'}/{quote(version)}"
