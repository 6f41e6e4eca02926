"""No resource has a user's private key in clear."""

import json
import stat
from pathlib import Path

import pytest
import yaml

from kubewright.base.workspace import Workspace
from kubewright.state.records import ARGUMENTS
from tests.graph.mocks import in_clear, up
from tests.support import keys

KEYS = {place: keys.new_key() for place in ("file", "manifest", "values", "builtin", "folder")}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBEWRIGHT_HOME", str(tmp_path / "home"))
    Path("shop").mkdir()
    Path("shop/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    Path("shop/tls.key").write_text(KEYS["folder"])
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": KEYS["manifest"]}}
    Path("objects.yaml").write_text(yaml.safe_dump(settings))
    pool = {"role": "control-plane", "count": 1, "files": [{"path": "/etc/a.key", "content": KEYS["file"]}]}
    addons = {
        "values": {"metrics-server": {"tls": {"key": KEYS["builtin"]}}},
        "charts": {"shop": {"path": "shop", "values": {"users": [{"name": "a", "key": KEYS["values"]}]}}},
        "manifests": ["objects.yaml"],
    }
    return {"local": {}, "pools": {"control": pool}, "addons": addons}


def places_in(text):
    return {place for place, key in KEYS.items() if keys.body(key) in text}


def test_keys_travel_as_secrets_and_the_rest_of_the_values_shows(cluster):
    run = up(cluster)
    workspace = Workspace(run.arguments("login")["cluster_id"]).folder
    workspace.chmod(0o755)
    up(cluster)
    assert stat.S_IMODE(workspace.stat().st_mode) == 0o700
    assert places_in(json.dumps(in_clear(run.inputs))) == set()
    assert places_in(json.dumps(run.state)) == KEYS.keys() - {"folder"}
    assert run.arguments("addon/shop")["values"] == {"users": [{"name": "a", "key": "[secret]"}]}
    written = [file for file in Path(".kubewright").rglob("*") if file.is_file()]
    [chart] = [file for file in written if places_in(file.read_text())]
    assert chart == workspace / "payloads" / run.arguments("addon/shop")["chart"]["folder"]
    assert stat.S_IMODE(chart.stat().st_mode) == 0o600
    again = up(cluster, after=run)
    assert all(again[name] == run[name] for name in run.inputs if name.startswith("addon/"))


def test_only_the_diffs_of_steps_that_have_a_key_in_clear_are_hidden(cluster):
    earlier = up(cluster | {"pools": {"control": cluster["pools"]["control"] | {"before_join": "THE-KEY"}}})
    files = earlier.state["urn::cluster/c-control-1/files"]["outputs"]
    files["stdin"] = files["stdin"].replace("THE-KEY", keys.encoded(KEYS["file"]))
    variables = earlier.state["urn::cluster/addon/shop"]["outputs"]["environment"]
    variables[ARGUMENTS] = variables[ARGUMENTS].replace('"[secret]"', json.dumps(KEYS["values"]))
    run = up(cluster, after=earlier)
    assert {name for name, request in run.requests.items() if request.hideDiffs} == {"c-control-1/files", "addon/shop"}
    assert run["addon/shop"]["update"] == run["addon/shop"]["create"]
    again = up(cluster, after=run)
    assert again["addon/shop"] == run["addon/shop"] and not again.requests["addon/shop"].hideDiffs
