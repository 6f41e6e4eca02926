"""The record, in the cluster, of the objects that users' manifests made. It is written before they are."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from kubewright import layout
from kubewright.diagnosis import Diagnosis
from kubewright.remote.api import Api, path_of, until

#: The dot keeps it apart from the nodes' entries.
_RECORD = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "addons.manifests", "namespace": layout.NAMESPACE},
}
#: What other objects are made in or of.
CONTAINERS = ("Namespace", "CustomResourceDefinition")
DELETE_SECONDS = 120


class Entry(NamedTuple):
    version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> "Entry":
        metadata = body["metadata"]
        return cls(body["apiVersion"], body["kind"], metadata.get("namespace") or "default", metadata["name"])

    @property
    def group(self) -> str:
        return self.version.rpartition("/")[0]


class Ledger:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._resources: dict[str, list[dict[str, Any]]] = {}
        stored = api.get(path_of(_RECORD))
        rows = json.loads(stored["data"]["objects"]) if stored else []
        #: Whether each is ours to delete. One that existed before, such as kube-system, is not.
        self._made: dict[Entry, bool] = {Entry(*row[:4]): row[4] for row in rows}

    def enter(self, entries: Iterable[Entry]) -> None:
        if new := [entry for entry in entries if entry not in self._made]:
            earlier = {self._identity(entry): made for entry, made in self._made.items()}
            for entry in new:
                path = self.path(entry)
                self._made[entry] = not path or earlier.get(self._identity(entry)) or self._api.get(path) is None
            self._save()

    def prune(self, wanted: Sequence[Entry]) -> None:
        """Deletes what is ours and no longer wanted, but no namespace or definition that a wanted object needs."""
        staying = set(wanted)
        if not (dropped := [entry for entry in reversed(self._made) if entry not in staying]):
            return
        self._resources.clear()  # Kinds have come since.
        paths = [path for entry in wanted if (path := self.path(entry))]
        kept = set(map(_without_version, paths))
        needed = {name for path in paths for name in _containers_of(path)}
        dropped = [entry for entry in dropped if not (entry.kind in CONTAINERS and entry.name in needed)]
        doomed = [entry for entry in dropped if self._made[entry] and self._identity(entry) not in kept]
        for turn in range(3):
            due = [entry for entry in doomed if _turn(entry) == turn and not self._shelters_data(entry)]
            self._delete([path for entry in due if (path := self.path(entry))])
        for entry in dropped:
            del self._made[entry]
        self._save()

    def _shelters_data(self, entry: Entry) -> bool:
        """A namespace stays if, with its own objects gone, it still has a Helm release or a volume claim."""
        held = ("persistentvolumeclaims?limit=1", "secrets?limit=1&labelSelector=owner%3Dhelm")
        lists = (self._api.get(f"/api/v1/namespaces/{quote(entry.name, safe='')}/{each}") for each in held)
        return entry.kind == "Namespace" and any(each and each["items"] for each in lists)

    def shared_with(self, release: str, namespace: str) -> list[str]:
        """The objects that an uninstall of that Helm release would take with it."""
        owner = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
        paths = filter(None, map(self.path, self._made))
        notes = {path: (self._api.get(path) or {}).get("metadata", {}).get("annotations", {}) for path in paths}
        return [
            path
            for path, found in notes.items()
            if owner.items() <= found.items() and found.get("helm.sh/resource-policy") != "keep"
        ]

    def path(self, entry: Entry) -> str | None:
        """None if the cluster knows no such kind."""
        for version in self._versions(entry):
            base = f"/{'apis' if entry.group else 'api'}/{quote(version)}"
            if version not in self._resources:
                self._resources[version] = (self._api.get(base) or {}).get("resources", [])
            for resource in self._resources[version]:
                if resource["kind"] == entry.kind and "/" not in resource["name"]:
                    place = f"/namespaces/{quote(entry.namespace, safe='')}" if resource["namespaced"] else ""
                    return f"{base}{place}/{resource['name']}/{quote(entry.name, safe='')}"
        return None

    def _versions(self, entry: Entry) -> Iterable[str]:
        yield entry.version
        if entry.group:  # Its own may be served no more.
            group = self._api.get(f"/apis/{quote(entry.group)}") or {}
            yield from (each["groupVersion"] for each in group.get("versions", []))

    def _identity(self, entry: Entry) -> str | None:
        path = self.path(entry)
        return path and _without_version(path)

    def _delete(self, paths: list[str]) -> None:
        for path in paths:
            self._api.delete(path, {"propagationPolicy": "Background"})

        def gone() -> bool:
            paths[:] = [path for path in paths if self._api.get(path)]
            return not paths

        if not until(DELETE_SECONDS, gone):
            raise Diagnosis(
                "manifests",
                "addon-stays",
                f"objects that left the manifests are still there after {DELETE_SECONDS} s",
                fix="see to their finalizers, then run `pulumi up` again",
                evidence="\n".join(paths),
            )

    def _save(self) -> None:
        if self._made:
            rows = [[*entry, made] for entry, made in self._made.items()]
            self._api.apply({**_RECORD, "data": {"objects": json.dumps(rows, separators=(",", ":"))}})
        else:
            self._api.delete(path_of(_RECORD))


def _turn(entry: Entry) -> int:
    """Custom objects go first, while the controllers that finalize them still run."""
    if entry.kind in CONTAINERS:
        return 2
    return 0 if "." in entry.group and not entry.group.endswith(".k8s.io") else 1


def _without_version(path: str) -> str:
    return re.sub(r"^(/api|/apis/[^/]+)/[^/]+", r"\1", path)


def _containers_of(path: str) -> list[str]:
    """The names of its definition, were it a custom object, and of its namespace."""
    parts = path.split("/")
    return [f"{parts[-2]}.{parts[2]}", *([parts[-3]] if parts[-4] == "namespaces" else [])]
