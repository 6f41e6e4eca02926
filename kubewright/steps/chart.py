"""Installs or upgrades a Helm release, and waits for its workloads."""

import gzip
import json
from typing import Any

from kubewright.addons import helm, parcels
from kubewright.artifacts import catalog, store
from kubewright.remote import nodes


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    chart, secret_values = archive(arguments), secrets["content"]
    with helm.connect(arguments, secrets) as release:
        release.install(chart, arguments["values"], secret_values)
        if not (arguments["before_nodes"] or nodes.awaits_network(release.api, arguments)):
            release.wait()


def archive(arguments: dict[str, Any]) -> bytes:
    chart, place = arguments["chart"], (arguments["owner"], arguments["release"])
    if "folder" in chart:
        return gzip.compress(parcels.read(*place, chart["folder"]), compresslevel=1)
    if "file" in chart:
        return parcels.read(*place, chart["file"])
    sources = store.Sources.from_json(json.loads(parcels.read(*place)))
    return store.plain(catalog.chart(**chart), catalog.ANY, sources, catalog.CHART_FILE).read_bytes()
