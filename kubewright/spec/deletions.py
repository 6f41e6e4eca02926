"""Which objects a change deletes, by their labels. `plan` shows these, and `up` deletes no other that holds data."""

from collections.abc import Iterable

NAMESPACE, DEFINITION = "Namespace", "CustomResourceDefinition.apiextensions.k8s.io"
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
_NEVER_DELETED = {f"{NAMESPACE} {name}" for name in ("default", "kube-system", "kube-public", "kube-node-lease")}


def holds_data(label: str) -> bool:
    return label.partition(" ")[0] in (NAMESPACE, DEFINITION, CLAIM, VOLUME)


def between(old: Iterable[str], new: Iterable[str]) -> list[str]:
    staying = set(map(normal, new))
    staying |= {f"{NAMESPACE} {place.partition('/')[0]}" for label in staying if "/" in (place := label.split()[1])}
    return sorted(set(map(normal, old)) - staying - _NEVER_DELETED)


def normal(label: str) -> str:
    """The same whether or not a manifest gives a namespace that changes nothing."""
    kind, _, place = label.partition(" ")
    name = place.rpartition("/")[2] if kind in (NAMESPACE, DEFINITION, VOLUME) else place.removeprefix("default/")
    return f"{kind} {name}"
