"""Renders a release with real Helm, and tries the result on a cluster's API."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from kubewright.artifacts import conda, golang
from kubewright.render.addons import cloud
from tests.support.stack import eventually

HELM = "kubernetes-helm==3.19.0"
#: Names a folder of unpacked charts, for those that no package registry serves.
CHARTS_VARIABLE = "KUBEWRIGHT_TEST_CHARTS"


def rendered(release, spec):
    """The release's objects, with its CRDs and hooks. Skips the test if the chart cannot be had."""
    return _template(release, spec.kubernetes.version)


def show(release, part):
    """The chart's own `chart` or `values` file."""
    return _helm("show", part, _source(release.chart))


def dry_run(stack, release):
    """Has the API validate and admit every object, and returns their names. The cluster ends as it began."""
    version = json.loads(stack.kubectl("get", "--raw=/version"))["gitVersion"]
    objects = _template(release, version)
    objects.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace}})
    first = {_name(each): each for each in objects if each["kind"] in ("CustomResourceDefinition", "Namespace")}
    rest = [each for each in objects if _name(each) not in first]
    for each in rest:
        each["metadata"].setdefault("namespace", release.namespace)  # kubectl drops it where a kind has none.
    there = {_name(each) for each in stack.get("customresourcedefinitions,namespaces")["items"]}
    new = {name: each for name, each in first.items() if name not in there}

    def established():
        found = [each for each in stack.get("customresourcedefinitions")["items"] if _name(each) in new]
        conditions = [each.get("status", {}).get("conditions") or [] for each in found]
        return all(any((c["type"], c["status"]) == ("Established", "True") for c in each) for each in conditions)

    try:
        if new:
            _apply(stack, list(new.values()))
            eventually(established)
        return _apply(stack, rest, "--dry-run=server", "--force-conflicts").split()
    finally:
        if new:
            stack.run("kubectl", "delete", "--ignore-not-found", "--timeout=120s", *new)


def _name(manifest):
    return f"{manifest['kind']}/{manifest['metadata']['name']}"


def _apply(stack, objects, *options):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return stack.kubectl("apply", "--server-side", "--validate=strict", "-o=name", *options, "-f", "-", stdin=listed)


def _template(release, version):
    options = [f"--namespace={release.namespace}", f"--kube-version={version}", "--include-crds", "--values=-"]
    with tempfile.TemporaryDirectory() as folder:
        source = _source(release.chart)
        archive = Path(shutil.make_archive(f"{folder}/chart", "gztar", source.parent, source.name))
        archive.write_bytes(cloud.amended(release.name, release.chart.name, archive.read_bytes()))
        text = _helm("template", release.name, archive, *options, stdin=json.dumps(release.values))
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def _helm(*arguments, stdin=""):
    helm = conda.environment(HELM) / "bin" / "helm"
    done = subprocess.run([helm, *arguments], input=stdin, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def _source(chart):
    if chart.module:
        return Path(_from_module(chart).name) / chart.name
    if (folder := os.environ.get(CHARTS_VARIABLE)) and (Path(folder) / chart.name).is_dir():
        return Path(folder) / chart.name
    pytest.skip(f"No package registry serves the chart {chart.name}. Unpack it in a folder named by {CHARTS_VARIABLE}.")


@functools.cache
def _from_module(chart):
    module, inside = chart.module
    folder = tempfile.TemporaryDirectory()
    found = json.loads(subprocess.check_output([golang.go(), "mod", "download", "-json", module], cwd=folder.name))
    assert found["Sum"] == chart.module_sum
    copy = Path(shutil.copytree(Path(found["Dir"]) / inside, Path(folder.name) / chart.name))
    copy.chmod(0o700)
    for path, text in chart.module_additions:
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        (copy / path).write_text(text)
    return folder
