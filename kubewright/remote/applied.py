"""The inventory, in the cluster, of the objects that users' manifests made. It is written before they are."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.objects import ClusterObjects, Entry

#: The dot keeps it apart from the nodes' entries.
_RECORD = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "addons.manifests", "namespace": layout.NAMESPACE},
}
DELETE_SECONDS = 120


class AppliedObjects:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._cluster = ClusterObjects(api)
        stored = api.get(path_of(_RECORD))
        rows = json.loads(stored["data"]["objects"]) if stored else []
        #: Whether each is ours to delete. One that existed before, such as kube-system, is not.
        self._ours: dict[Entry, bool] = {Entry(*row[:4]): row[4] for row in rows}

    def enter(self, entries: Iterable[Entry]) -> None:
        if new := [entry for entry in entries if entry not in self._ours]:
            earlier = {self._identity(entry): made for entry, made in self._ours.items()}
            for entry in new:
                path = self._cluster.path(entry)
                self._ours[entry] = not path or earlier.get(self._identity(entry)) or self._api.get(path) is None
            self._save()

    def refuse_loss(self, wanted: Sequence[Entry], planned: Collection[str]) -> None:
        """`planned` holds the labels of what `plan` counts as a loss."""
        kept = set(map(self._identity, wanted))
        going = [entry for entry, made in self._ours.items() if made and self._identity(entry) not in kept]
        unplanned = [entry for entry in going if not entry.is_container and entry.label not in planned]
        if lost := self._cluster.with_data(unplanned):
            raise Diagnosis(
                "manifests",
                "addon-loses-data",
                "objects that the manifests do not have would go with their data, a loss that no plan could show",
                fix="put them in `addons.manifests` to keep them, or delete them with kubectl; then run `pulumi up`",
                evidence="\n".join(entry.label for entry in lost),
            )

    def prune(self, wanted: Sequence[Entry], planned: Collection[str] | None = None) -> None:
        """Deletes what is ours and no longer wanted.

        A namespace or a definition stays if anything is left in it, or if there is a plan that does not have it.
        """
        staying = set(wanted)
        if not (dropped := [entry for entry in reversed(self._ours) if entry not in staying]):
            return
        self._cluster = ClusterObjects(self._api)  # Kinds have come since.
        kept = set(map(self._identity, wanted))
        doomed = [entry for entry in dropped if self._ours[entry] and self._identity(entry) not in kept]

        def stays(entry: Entry) -> bool:
            return (planned is not None and entry.label not in planned) or self._cluster.is_in_use(entry)

        for turn in range(3):
            due = [entry for entry in doomed if _turn(entry) == turn and not (entry.is_container and stays(entry))]
            self._delete([path for entry in due if (path := self._cluster.path(entry))])
        for entry in dropped:
            del self._ours[entry]
        self._save()

    def shared_with(self, owner: Mapping[str, str]) -> list[str]:
        """The objects that would go in an uninstall of the Helm release that these annotations name."""
        paths = filter(None, map(self._cluster.path, self._ours))
        notes = {path: (self._api.get(path) or {}).get("metadata", {}).get("annotations", {}) for path in paths}
        return [
            path
            for path, found in notes.items()
            if owner.items() <= found.items() and found.get("helm.sh/resource-policy") != "keep"
        ]

    def _identity(self, entry: Entry) -> str | None:
        """Its path without the version."""
        path = self._cluster.path(entry)
        return path and re.sub(r"^(/api|/apis/[^/]+)/[^/]+", r"\1", path)

    def _delete(self, paths: list[str]) -> None:
        for path in paths:
            self._api.delete(path, {"propagationPolicy": "Background"})

        def gone() -> bool:
            paths[:] = [path for path in paths if self._api.get(path)]
            return not paths

        if not until(DELETE_SECONDS, gone, lambda: len(paths)):
            raise Diagnosis(
                "manifests",
                "addon-stays",
                f"objects that left the manifests are still there after {DELETE_SECONDS} s",
                fix="see to their finalizers, then run `pulumi up` again",
                evidence="\n".join(paths),
            )

    def _save(self) -> None:
        if self._ours:
            rows = [[*entry, made] for entry, made in self._ours.items()]
            self._api.apply({**_RECORD, "data": {"objects": json.dumps(rows, separators=(",", ":"))}})
        else:
            self._api.delete(path_of(_RECORD))


def _turn(entry: Entry) -> int:
    """Custom objects go first, while the controllers that finalize them still run."""
    if entry.is_container:
        return 2
    return 0 if "." in entry.group and not entry.group.endswith(".k8s.io") else 1
