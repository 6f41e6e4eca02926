"""PodDisruptionBudgets, as the API's eviction applies them to the pods of a node."""

from collections.abc import Mapping
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api

BUDGETS = "/apis/policy/v1/poddisruptionbudgets"


def pods_on(api: Api, node: str) -> list[Any]:
    return list(api.get(f"/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")["items"])


def refuse_overlaps(api: Api, node: str) -> None:
    """The API evicts no pod that has several budgets, whatever they allow."""
    budgets, overlaps = api.get(BUDGETS)["items"], []
    if len(budgets) < 2:
        return
    for pod in filter(_is_subject, pods_on(api, node)):
        metadata = pod["metadata"]
        names = [
            budget["metadata"]["name"]
            for budget in budgets
            if budget["metadata"]["namespace"] == metadata["namespace"]
            and _selects(budget["spec"].get("selector"), metadata.get("labels", {}))
        ]
        if names[1:]:
            overlaps.append(f"the pod {metadata['namespace']}/{metadata['name']} has the budgets {', '.join(names)}")
    if overlaps:
        raise Diagnosis(
            node,
            "budgets-overlap",
            f"it cannot be drained: {'; '.join(overlaps)}",
            cause="the API refuses to evict a pod that more than one PodDisruptionBudget selects",
            fix="delete budgets or narrow their selectors, until each pod has one; then run `pulumi up` again",
        )


def _is_subject(pod: Any) -> bool:
    """A drain leaves DaemonSets' and mirror pods. The API asks no budget for a pod that does not run, or is going."""
    metadata = pod["metadata"]
    return not (
        any(owner.get("controller") and owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", ()))
        or "kubernetes.io/config.mirror" in metadata.get("annotations", {})
        or pod["status"].get("phase") in ("Pending", "Succeeded", "Failed")
        or "deletionTimestamp" in metadata
    )


def _selects(selector: Any, labels: Mapping[str, str]) -> bool:
    """No selector selects nothing, and an empty one every pod of its namespace."""

    def met(term: Any) -> bool:
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    if selector is None:
        return False
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(met, selector.get("matchExpressions", ()))
    )
