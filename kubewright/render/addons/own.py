"""Users' own charts and manifests, as the program hands them to the steps."""

import json
import os
from collections import Counter
from typing import Any

import yaml

from kubewright.base import masking, private_keys
from kubewright.base.errors import Failure
from kubewright.base.workspace import digest
from kubewright.render.addons import object_texts
from kubewright.render.addons.release import Release
from kubewright.spec import manifests
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.spec.limits import MAX_CHART_VALUES
from kubewright.spec.model import Spec

Object = dict[str, Any]


def releases(spec: Spec) -> list[Release]:
    return [
        Release(name, chart.namespace or name, chart, chart.values, chart.before_nodes, chart.wait_seconds)
        for name, chart in spec.addons.charts.items()
    ]


def secret_values(spec: Spec) -> dict[str, str]:
    """By release, the YAML text that its `secret_values_env` holds."""
    found, problems = {}, []
    for name, chart in spec.addons.charts.items():
        if variable := chart.secret_values_env:
            found[name] = os.getenv(variable, "")
            key = f"addons.charts.{name}.secret_values_env"
            if not found[name].strip():
                problems.append(f"{key}: {variable} is not set; export it")
            elif not _is_mapping(found[name]):
                problems.append(f"{key}: {variable} does not hold a YAML mapping; write it like `password: ...`")
    if problems:
        raise Failure("\n".join(problems))
    return found


def _is_mapping(text: str) -> bool:
    try:
        return isinstance(yaml.load(text, TEXT_LOADER), dict)
    except (yaml.YAMLError, UnicodeError):  # Their messages would quote the text.
        return False


def objects(spec: Spec) -> tuple[dict[str, str], list[Object | None], list[Object]]:
    """What a preview shows of the manifests, their objects with None for each secret one, and those."""
    found = _manifests(spec)
    public = [None if secret_texts(manifest.body) else manifest.body for manifest in found]
    shown = {
        manifest.label: digest(json.dumps(body, sort_keys=True).encode()) if body else "secret"
        for manifest, body in zip(found, public, strict=True)
    }
    if len(json.dumps(shown)) > MAX_CHART_VALUES:
        shown = {kind: str(count) for kind, count in Counter(label.split()[0] for label in shown).items()}
    return shown, public, [manifest.body for manifest, body in zip(found, public, strict=True) if not body]


def labels(spec: Spec) -> list[str]:
    return [manifest.label for manifest in _manifests(spec)]


def text(spec: Spec) -> str:
    found = _manifests(spec)
    return object_texts.render({each.label: None if secret_texts(each.body) else each.body for each in found})


def bodies(spec: Spec) -> list[Object]:
    return [manifest.body for manifest in _manifests(spec)]


def _manifests(spec: Spec) -> list[manifests.Manifest]:
    return manifests.read_all(spec.addons.manifests)


def secret_texts(body: Object) -> list[Any]:
    """What must not show of an object. Empty unless it is a Secret or holds a private key."""
    keys = [text for _, text in private_keys.within(body)]
    if (body["apiVersion"], body["kind"]) != ("v1", "Secret"):
        return keys
    data = body.get("data")
    plain = [masking.decoded(str(text)) for text in data.values()] if isinstance(data, dict) else []
    return [body.get("stringData"), data, plain, *keys]
