"""Applies users' manifests, deletes what has left them, and waits for their workloads."""

import base64
import json
import re
from collections.abc import Collection
from typing import Any

from kubewright.base import layout, masking, parcels
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.api import Api, until
from kubewright.remote.applied import Ledger
from kubewright.remote.objects import Entry
from kubewright.remote.rollout import KINDS, Rollout
from kubewright.render.addons import own
from kubewright.render.addons.own import Object

NAME = "manifests"
FIELD_MANAGER = "kubewright-manifests"
WAIT_SECONDS = 300
#: What may pass once a definition is served, or a controller among the same objects runs.
_PASSING = re.compile(
    r"no matches for kind|failed calling webhook|could not find the requested|serviceaccount .* not found"
)
_PASSING_SECONDS = 15


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    hidden = iter(secrets["content"])
    public = json.loads(parcels.read(arguments["owner"], NAME, arguments["digest"]))
    planned = json.loads(parcels.read(arguments["owner"], parcels.PLANNED_LOSSES))
    controllers = roster.controllers(arguments["owner"])
    with kubernetes.connect(controllers, secrets["login"], NAME) as api:
        apply(api, [body or next(hidden) for body in public], planned, not nodes.awaits_network(api, arguments))


def apply(api: Api, objects: list[Object], planned: Collection[str], waits: bool = True) -> None:
    """`planned` holds the labels of the objects with data that may be deleted."""
    ledger, entries = Ledger(api), [Entry.of(body) for body in objects]
    ledger.refuse_loss(entries, planned)
    ledger.enter(entries)
    watched = [entry for entry in entries if KINDS.get(entry.kind) == entry.version]
    paths = [path for entry in watched if (path := ledger.path(entry))]
    rollout = Rollout(api, NAME, lambda: list(filter(None, map(api.get, paths))))
    with masking.hiding(list(map(own.secret_texts, objects))):
        containers = [body for body in objects if Entry.of(body).is_container]
        _insist(api, containers, rollout)
        for body in containers:
            if body["kind"] == "CustomResourceDefinition":
                _await_served(api, body["metadata"]["name"])
        _insist(api, [body for body in objects if not Entry.of(body).is_container], rollout)
        ledger.prune(entries, planned)
        if waits:
            rollout.wait(WAIT_SECONDS)


def _insist(api: Api, objects: list[Object], rollout: Rollout) -> None:
    said: list[str] = []

    def settled() -> bool:
        said.append(_refusal(api, objects))
        return not _PASSING.search(said[-1])

    if not settled():
        rollout.wait(WAIT_SECONDS)
        until(_PASSING_SECONDS, settled)
    if said[-1]:
        raise _refused("the API refused objects of `addons.manifests`", said[-1])


def _refusal(api: Api, objects: list[Object]) -> str:
    """Applies all that it can. Returns why it could not apply the rest."""
    if not objects:
        return ""
    command = [f"{layout.BIN}/kubectl", f"--kubeconfig={layout.KUBERNETES}/operator.conf"]
    command += [f"--cache-dir={layout.STATE}/kubectl", "--request-timeout=60s", "apply", "--server-side"]
    command += ["--force-conflicts", f"--field-manager={FIELD_MANAGER}", "--filename=-"]
    stream = "\n".join(json.dumps(_without_string_data(body)) for body in objects)
    done = api.shell.run(*command, stdin=stream.encode(), check=False)
    return (done.stderr.decode(errors="replace") or f"exit status {done.returncode}") if done.returncode else ""


def _await_served(api: Api, name: str) -> None:
    def conditions() -> list[Object]:
        definition = api.call("GET", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
        return definition.get("status", {}).get("conditions") or []

    if not until(30, lambda: any((each["type"], each["status"]) == ("Established", "True") for each in conditions())):
        said = "\n".join(each.get("message", "") for each in conditions())
        raise _refused(f"the CustomResourceDefinition {name} is not served", said)


def _refused(seen: str, said: str) -> Diagnosis:
    return Diagnosis(NAME, "addon-refused", seen, fix="fix the manifest, then run `pulumi up` again", evidence=said)


def _without_string_data(body: Object) -> Object:
    """Server-side apply never removes a key that came by `stringData`."""
    texts, data = body.get("stringData"), body.get("data") or {}
    if not (own.is_secret(body) and isinstance(texts, dict) and isinstance(data, dict)):
        return body
    if not all(isinstance(text, str) for text in texts.values()):
        return body
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return {**{key: value for key, value in body.items() if key != "stringData"}, "data": data | encoded}
