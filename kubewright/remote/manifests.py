"""The one way to apply a set of objects: server-side, with a controller's kubectl."""

import base64
import json
import re
from collections.abc import Sequence

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import FIELD_MANAGER, Api, Object, conditions, holds, until
from kubewright.remote.objects import ClusterObjects, Entry
from kubewright.remote.rollout import KINDS, Rollout

#: Of users' manifests.
USERS_MANAGER = "kubewright-manifests"
WAIT_SECONDS = 300
#: What may pass once a definition is served, or a controller among the same objects runs.
_PASSING = re.compile(
    r"no matches for kind|failed calling webhook|could not find the requested|serviceaccount .* not found"
    r"|etcdserver: |connection refused|was refused"  # An election, or an API server that restarts.
)
_PASSING_SECONDS = 15


def apply(api: Api, name: str, objects: Sequence[Object], manager: str = FIELD_MANAGER) -> Rollout:
    """Namespaces and definitions come first. Returns what waits for the workloads among them."""
    cluster = ClusterObjects(api)
    watched = [entry for entry in map(Entry.of, objects) if KINDS.get(entry.kind) == entry.version]
    paths = list(filter(None, map(cluster.path, watched)))
    rollout = Rollout(api, name, lambda: list(filter(None, map(api.get, paths))))
    containers = [body for body in objects if Entry.of(body).is_container]
    for batch in (containers, [body for body in objects if not Entry.of(body).is_container]):
        if said := _insist(api, batch, manager, rollout):
            if manager == FIELD_MANAGER:
                raise api.refused("the API refused kubewright's own objects", said)
            raise _refused(name, "the API refused objects of `addons.manifests`", said)
        for body in batch:
            if body["kind"] == "CustomResourceDefinition":
                _await_served(api, name, body["metadata"]["name"])
    return rollout


def as_written(live: Object, *more_metadata: str) -> Object:
    """Without what the API server has added, so that it can be written back."""
    kept = ("name", "namespace", "labels", *more_metadata)
    metadata = {key: value for key, value in live["metadata"].items() if key in kept}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}


def _insist(api: Api, objects: Sequence[Object], manager: str, rollout: Rollout) -> str:
    """Applies all that it can. Returns why it could not apply the rest."""
    said = [""]

    def settled() -> bool:
        options = ["--request-timeout=60s", "--server-side", "--force-conflicts", f"--field-manager={manager}"]
        # For that check the API server builds its whole schema. A server-side apply refuses unknown fields anyway.
        options += ["--validate=false"] * (manager == FIELD_MANAGER)
        stream = "\n".join(json.dumps(_without_string_data(body)) for body in objects)
        status, complaint = api.kubectl("apply", *options, "--filename=-", stdin=stream.encode())
        said.append((complaint or f"exit status {status}") if status else "")
        return not _PASSING.search(said[-1])

    if objects and not settled():
        rollout.wait(WAIT_SECONDS)
        until(_PASSING_SECONDS, settled)
    return said[-1]


def _await_served(api: Api, about: str, name: str) -> None:
    path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
    if not until(30, lambda: holds(api.get(path), "Established")):
        said = "\n".join(each.get("message", "") for each in conditions(api.get(path)))
        raise _refused(about, f"the CustomResourceDefinition {name} is not served", said)


def _refused(name: str, seen: str, said: str) -> Diagnosis:
    return Diagnosis(name, "addon-refused", seen, fix="fix the manifest, then run `pulumi up` again", evidence=said)


def _without_string_data(body: Object) -> Object:
    """Server-side apply never removes a key that came by `stringData`."""
    texts, data = body.get("stringData"), body.get("data") or {}
    is_secret = (body["apiVersion"], body["kind"]) == ("v1", "Secret") and isinstance(data, dict)
    if not (is_secret and isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())):
        return body
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return {**{key: value for key, value in body.items() if key != "stringData"}, "data": data | encoded}
