"""Which objects a change deletes, by their labels. `plan` shows these, and `up` deletes no other that holds data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_STEP = "addon/manifests"
_RECORD = f"{_STEP}/objects-"
#: So many of the longest labels fit a step's arguments.
_PER_RECORD = 200

NAMESPACE, DEFINITION = "Namespace", "CustomResourceDefinition.apiextensions.k8s.io"
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
_NEVER_DELETED = {f"{NAMESPACE} {name}" for name in ("default", "kube-system", "kube-public", "kube-node-lease")}


def holds_data(label: str) -> bool:
    return label.partition(" ")[0] in (NAMESPACE, DEFINITION, CLAIM, VOLUME)


def records(labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By name, the arguments of steps that run nothing. They come first, so the state has what a failed run made."""
    starts = range(0, len(labels), _PER_RECORD)
    return {f"{_RECORD}{n}": {"objects": labels[start : start + _PER_RECORD]} for n, start in enumerate(starts, 1)}


def records_objects(step: str) -> bool:
    return step == _STEP or step.startswith(_RECORD)


def recorded(steps: Iterable[Mapping[str, Any]]) -> set[str]:
    """From the arguments of the manifests' step and of its records. Many objects the step only counts, by kind."""
    return {label for arguments in steps for label in arguments.get("objects", ()) if " " in label}


def between(old: Iterable[str], new: Iterable[str]) -> list[str]:
    staying = set(map(normal, new))
    staying |= {f"{NAMESPACE} {place.partition('/')[0]}" for label in staying if "/" in (place := label.split()[1])}
    return sorted(set(map(normal, old)) - staying - _NEVER_DELETED)


def normal(label: str) -> str:
    """The same whether or not a manifest gives a namespace that changes nothing."""
    kind, _, place = label.partition(" ")
    name = place.rpartition("/")[2] if kind in (NAMESPACE, DEFINITION, VOLUME) else place.removeprefix("default/")
    return f"{kind} {name}"
