"""The volumes of local-path-provisioner, whose data is on one node's disk and nowhere else."""

from kubewright.base.diagnosis import Diagnosis
from kubewright.catalog.charts import LOCAL_PATH_PROVISIONER
from kubewright.remote.api import Api, Object

VOLUMES = "/api/v1/persistentvolumes"
#: The provisioner notes a volume's node here, whatever its own name and its class's `nodeAffinityKey`.
SELECTED_NODE = "local.path.provisioner/selected-node"


def refuse_loss(api: Api, node: str) -> None:
    """For a node that is about to leave."""
    if held := [name for volume in _on(api, node) if (name := _holder(api, volume))]:
        raise Diagnosis(
            node,
            "node-holds-volumes",
            "its disk has the only copy of these volumes' data, so it stays in the cluster",
            fix="undo the change; or copy what you need, give each up with `kubectl delete --wait=false` and the"
            " words below, and run `pulumi up` again",
            evidence="\n".join(held),
        )


def by_node(api: Api) -> dict[str, list[str]]:
    """The volumes with data that only one node has, whoever made them."""
    found: dict[str, list[str]] = {}
    for volume in api.get(VOLUMES)["items"]:
        names = nodes_of(volume)
        for name in names if names and _holder(api, volume) else ():
            found.setdefault(name, []).append(volume["metadata"]["name"])
    return found


def nodes_of(volume: Object) -> set[str]:
    """Those that it is tied to alone. A label's value is taken for a node's name."""
    tied_to, selected = _tied_to(volume), volume["metadata"].get("annotations", {}).get(SELECTED_NODE)
    return {values[0] for values in tied_to if len(values) == 1} | ({selected} if selected and tied_to else set())


def give_up(api: Api, node: str) -> None:
    """As `refuse_loss` tells a person to. A volume that is retained outlasts its claim."""
    for _ in ("claims", "volumes"):
        for words in filter(None, (_holder(api, volume) for volume in _on(api, node))):
            status, said = api.kubectl("delete", "--wait=false", *words.split())
            if status:
                raise api.refused(f"{words} could not be deleted", said)


def _tied_to(volume: Object) -> list[list[str]]:
    """One on a shared file system is tied to no node."""
    terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
    rules = (rule for term in terms for kind in ("matchExpressions", "matchFields") for rule in term.get(kind, []))
    return [rule["values"] for rule in rules if "values" in rule]


def _on(api: Api, node: str) -> list[Object]:
    def is_here(volume: Object) -> bool:
        tied_to, notes = _tied_to(volume), volume["metadata"].get("annotations", {})
        made_by = notes.get("pv.kubernetes.io/provisioned-by")
        return bool(tied_to) and (
            notes.get(SELECTED_NODE) == node or (made_by == LOCAL_PATH_PROVISIONER and [node] in tied_to)
        )

    return list(filter(is_here, api.get(VOLUMES)["items"]))


def _holder(api: Api, volume: Object) -> str | None:
    """What keeps the data, as kubectl names it. None if it was given up, or is a pod's scratch space."""
    spec, reference = volume["spec"], volume["spec"].get("claimRef", {})
    path = f"/api/v1/namespaces/{reference.get('namespace')}/persistentvolumeclaims/{reference.get('name')}"
    claim = (api.get(path) or {}).get("metadata") if reference else None
    if claim and claim["uid"] == reference.get("uid") and "deletionTimestamp" not in claim:
        scratch = any(owner["kind"] == "Pod" for owner in claim.get("ownerReferences", []))
        return None if scratch else f"--namespace {claim['namespace']} pvc/{claim['name']}"
    retained = spec["persistentVolumeReclaimPolicy"] == "Retain" and "deletionTimestamp" not in volume["metadata"]
    return f"pv/{volume['metadata']['name']}" if retained else None
