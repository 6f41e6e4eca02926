"""One cluster's part of a preview."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from kubewright.plan.preview import Change
from kubewright.plan.settings import Setting, differences
from kubewright.spec.resolve import natural

COMPONENT = "kubewright:index:Cluster"
ADDON = "addon/"
#: Stands for a resource that neither the state nor the program has.
ABSENT = Change("::::::", "same", {}, {})


class ClusterChanges:
    def __init__(self, component: Change, changes: Iterable[Change]) -> None:
        self.component = component
        #: By name without the cluster's prefix.
        self.changes = {each.name.removeprefix(f"{component.name}/"): each for each in changes if each.custom}

    def __getitem__(self, name: str) -> Change:
        return self.changes.get(name, ABSENT)

    def has(self, name: str) -> bool:
        return name in self.changes

    @property
    def created(self) -> bool:
        return self.component.action == "create"

    @property
    def destroyed(self) -> bool:
        return self.component.action == "delete"

    @property
    def name(self) -> str:
        record = self["settings"].new or self["settings"].old or self["founding"].old.get("settings", {})
        return str(record.get("name", self.component.name))

    @cached_property
    def settings(self) -> list[Setting] | None:
        record = self["settings"]
        return list(differences(record.old, record.new)) if record.old and record.new else None

    @cached_property
    def machines(self) -> list[str]:
        named = (name.partition("/") for name in self.changes if not name.startswith(ADDON))
        return sorted({node for node, _, kind in named if kind in ("machine", "server", "contact")}, key=natural)

    @cached_property
    def kubelets(self) -> int:
        """How many there are at most during the update."""
        return sum(self.has(f"{node}/join") for node in self.machines)

    @cached_property
    def certificates(self) -> dict[str, Change]:
        return {name: each for name, each in self.changes.items() if each.type.endswith("SignedCert")}

    @cached_property
    def retired_certificates(self) -> list[str]:
        """As PEM."""
        going = (each for each in self.certificates.values() if each.action in ("replace", "delete"))
        return [text for each in going if (text := each.before.get("outputs", {}).get("certPem"))]

    @cached_property
    def places(self) -> dict[str, tuple[str, str]]:
        """Each node's pool and key, as far as the settings are recorded."""
        records = (self["settings"].old, self["settings"].new)
        return {
            f"{record['name']}-{name}-{key}": (name, key)
            for record in records
            for name, pool in record.get("pools", {}).items()
            for key in _keys(pool)
        }

    def pool(self, node: str) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        """Its pool's recorded settings, old and new."""
        name, record = self.places.get(node, ("", ""))[0], self["settings"]
        return record.old.get("pools", {}).get(name, {}), record.new.get("pools", {}).get(name, {})


def _keys(pool: Mapping[str, Any]) -> list[str]:
    return list(pool["hosts"] or pool["nodes"] or map(str, range(1, (pool["count"] or 0) + 1)))


def split(changes: Iterable[Change]) -> tuple[list[ClusterChanges], list[Change]]:
    """The clusters, and the rest of the program."""
    changes = list(changes)
    components = sorted((each for each in changes if each.type == COMPONENT), key=lambda each: each.name)
    owned: dict[str, list[Change]] = {each.urn: [] for each in components}
    rest = []
    for change in changes:
        owners = [each for each in components if change.name.startswith(f"{each.name}/")]
        if owners and COMPONENT in change.lineage:
            owned[owners[-1].urn].append(change)
        elif change.custom:
            rest.append(change)
    return [ClusterChanges(each, owned[each.urn]) for each in components], rest
