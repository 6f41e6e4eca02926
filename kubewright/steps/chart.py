"""Installs or upgrades a Helm release, and waits for its workloads."""

import functools
import gzip
import json
import operator
from typing import Any

from kubewright.artifacts import store
from kubewright.base import parcels
from kubewright.catalog import versions
from kubewright.remote import helm, nodes
from kubewright.render.addons import cloud


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, list[str]]:
    """Returns its objects, for the plan that removes it."""
    chart, values = archive(arguments), arguments["values"]
    for (*way, last), text in secrets.get("keys", ()):
        functools.reduce(operator.getitem, way, values)[last] = text
    with helm.connect(arguments, secrets) as release:
        release.install(chart, values, secrets["content"])
        if not (arguments["before_nodes"] or nodes.awaits_network(release.api, arguments)):
            release.wait()
        return {"objects": release.labels()}


def archive(arguments: dict[str, Any]) -> bytes:
    chart, place = arguments["chart"], (arguments["owner"], arguments["release"])
    if "folder" in chart:
        return gzip.compress(parcels.read(*place, chart["folder"]), compresslevel=1)
    if "file" in chart:
        return parcels.read(*place, chart["file"])
    sources = store.Sources.from_json(json.loads(parcels.read(*place)))
    published = store.plain(versions.chart(**chart), versions.ANY, sources, versions.CHART_FILE).read_bytes()
    return cloud.amended(arguments["release"], chart["name"], published)
