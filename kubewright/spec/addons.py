"""Rules for add-ons, users' charts and their manifests."""

import json
from collections.abc import Mapping
from typing import get_args

from kubewright.spec import load_balancer, manifests
from kubewright.spec.addon_keys import BuiltinChart, Chart
from kubewright.spec.limits import MAX_CHART_VALUES
from kubewright.spec.model import NetworkPlugin, Spec
from kubewright.spec.problems import Key, Report

#: Helm's limit.
MAX_RELEASE_NAME = 53
#: The release, the kind of its class, and the value that makes that the default.
_DEFAULT_CLASSES: tuple[tuple[BuiltinChart, str, str, str], ...] = (
    ("local-storage", "StorageClass", "storageClass", "defaultClass"),
    ("gateway", "IngressClass", "ingressClass", "isDefaultClass"),
)


def check(spec: Spec, back_end: str | None, report: Report) -> None:
    addons = spec.addons
    for name in ("cloud_controller", "cinder_csi"):
        if getattr(addons, name) and back_end not in ("openstack", None):
            report.add(("addons", name), f"needs OpenStack and this cluster is on the {back_end} back end, remove it")
    if addons.local_storage and back_end == "openstack":
        fix = "use `addons.cinder_csi: true`, whose volumes outlast a server"
        report.add(("addons", "local_storage"), f"is for the local and ssh back ends, {fix}")
    load_balancer.check(spec, back_end, report)
    if addons.network_policy and (plugin := spec.network.plugin) not in ("builtin", "flannel"):
        why = "your own network must enforce policies" if plugin == "none" else f"{plugin} enforces policies itself"
        report.add(("addons", "network_policy"), f"is for builtin and flannel only and {why}, remove it")
    for name, values in addons.values.items():
        key = ("addons", "values", name)
        if name in get_args(BuiltinChart) and not _is_on(spec, name) and report.read(_switch(name)):
            on = name if name in get_args(NetworkPlugin) else "{}" if name == "load-balancer" else "true"
            setting = f"{'.'.join(map(str, _switch(name)))}: {on}"
            report.add(key, f"is for an add-on that is off, remove it or set `{setting}`")
        _check_size(values, key, report)
    for name, chart in addons.charts.items():
        _check_name(spec, name, report)
        _check_source(chart, ("addons", "charts", name), report)
        _check_size(chart.values, ("addons", "charts", name, "values"), report)
    if report.read(("addons", "manifests")):
        manifests.check(addons.manifests, report)
    if (addons.local_storage or addons.gateway) and report.sound(("addons", "manifests")):
        _check_default_classes(spec, report)


def _check_default_classes(spec: Spec, report: Report) -> None:
    """Kubernetes takes the newest of several defaults. The steps look for those that only the cluster shows."""
    found = [each.body for each in manifests.read_all(spec.addons.manifests)]
    for name, kind, section, setting in _DEFAULT_CLASSES:
        chosen = spec.addons.values.get(name, {}).get(section)
        if not _is_on(spec, name) or (isinstance(chosen, dict) and not chosen.get(setting, True)):
            continue
        for metadata in (body["metadata"] for body in found if body["kind"] == kind):
            notes = metadata.get("annotations")
            if isinstance(notes, dict) and notes.get(f"{kind.lower()}.kubernetes.io/is-default-class") == "true":
                fix = f"set `{section}: {{{setting}: false}}` under `addons.values.{name}`, or remove that annotation"
                report.add(_switch(name), f"would make a second default {kind} beside {metadata['name']}, {fix}")


def _switch(name: str) -> Key:
    return ("network", "plugin") if name in get_args(NetworkPlugin) else ("addons", name.replace("-", "_"))


def _is_on(spec: Spec, name: str) -> bool:
    if name in get_args(NetworkPlugin):
        return spec.network.plugin == name
    return bool(getattr(spec.addons, name.replace("-", "_")))


def _check_name(spec: Spec, name: str, report: Report) -> None:
    key = ("addons", "charts", name)
    if name in get_args(BuiltinChart) and _is_on(spec, name) and report.read(_switch(name)):
        switch = ".".join(map(str, _switch(name)))
        report.add(key, f"is the name of kubewright's own release, rename it, or turn that off with `{switch}`")
    elif name == "manifests":
        report.add(key, "is the name of the step that applies `addons.manifests`, rename it")
    elif len(name) > MAX_RELEASE_NAME and not report.has_problem(key):
        report.add(key, f"is too long for a Helm release, use up to {MAX_RELEASE_NAME} characters")


def _check_source(chart: Chart, key: Key, report: Report) -> None:
    if not report.read((*key, "path"), (*key, "repository")):
        return
    if chart.path and chart.repository:
        report.add((*key, "repository"), "is a second source beside `path`, keep one")
    elif chart.path:
        for name in ("chart", "version", "sha256"):
            if getattr(chart, name):
                report.add((*key, name), "means nothing with `path`, remove it")
    elif not chart.repository:
        report.add(key, "names no chart, add `path`, or `repository` and `version`")
    elif not chart.version and report.read((*key, "version")):
        report.add((*key, "version"), "is missing, add the chart's exact version")


def _check_size(values: Mapping[str, object], key: Key, report: Report) -> None:
    if len(json.dumps(values)) > MAX_CHART_VALUES:
        fix = "move the large ones to the chart's values.yaml or to a manifest"
        report.add(key, f"is over the limit of {MAX_CHART_VALUES >> 10} KiB as JSON, {fix}")
