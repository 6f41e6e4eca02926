"""One revision of a Helm release, as Helm keeps it in a Secret."""

import base64
import gzip
import json
import re
from collections.abc import Collection
from typing import Any

import yaml

from kubewright.remote.api import Object
from kubewright.remote.objects import Entry
from kubewright.spec.free_form import TEXT_LOADER

#: As Helm splits a manifest.
_SEPARATOR = re.compile(r"(?m)^---[ \t]*")


def decode(secret: Object) -> Object:
    release: Object = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    return release


def encode(release: Object) -> dict[str, str]:
    """A Secret's `data`."""
    return {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()}


def objects(release: Object) -> dict[Entry, Object]:
    """Without hooks and the chart's `crds/`, which Helm does not delete with the rest."""
    bodies = (body for document in _documents(release) for body in _bodies(document))
    return {Entry.of(body, release["namespace"]): body for body in bodies}


def without(release: Object, entries: Collection[Entry]) -> Object:
    def has_one(document: str) -> bool:
        return any(Entry.of(body, release["namespace"]) in entries for body in _bodies(document))

    return {**release, "manifest": "".join(f"---\n{each}\n" for each in _documents(release) if not has_one(each))}


def is_kept(body: Object) -> bool:
    notes = body["metadata"].get("annotations")
    return isinstance(notes, dict) and notes.get("helm.sh/resource-policy") == "keep"


def _documents(release: Object) -> list[str]:
    return [each.strip("\n") for each in _SEPARATOR.split(release.get("manifest", "")) if each.strip()]


def _bodies(document: str) -> list[Object]:
    try:
        body: Any = yaml.load(document, TEXT_LOADER)
    except yaml.YAMLError:  # Go's parser takes more than Python's, such as an anchor that is set twice.
        body = _heading(document)
    is_list = isinstance(body, dict) and str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list)
    found = [each for each in (body["items"] if is_list else [body]) if isinstance(each, dict)]
    named = [each for each in found if isinstance(each.get("metadata"), dict) and "name" in each["metadata"]]
    return [each for each in named if "apiVersion" in each and "kind" in each]


def _heading(document: str) -> Any:
    parts = re.findall(r"(?m)^(?:apiVersion|kind|metadata):.*\n(?:[ #].*\n|\n)*", f"{document}\n")
    try:
        return yaml.load("".join(parts), TEXT_LOADER)
    except yaml.YAMLError:
        return None
