"""Add-ons on a running local cluster, which the fixture `stack` gives. The tests build on each other, in order."""

import base64
import gzip
import json

import pytest
import yaml

from kubewright.addons.helm import Helm
from kubewright.addons.ledger import Ledger
from kubewright.diagnosis import Diagnosis
from kubewright.remote.nodes import is_ready
from kubewright.steps import objects
from tests.support.checks import PROBE
from tests.support.stack import changed, eventually

WORD, OTHER_WORD = "chart-swordfish", "manifest-marlin"
TEMPLATE = """
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData:
  word: {{ .Values.word | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: {{ .Values.image | quote }}
          args: [serve]
"""
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
# The object comes before its definition, and the file is larger than an environment variable may be.
OBJECTS = [
    {"apiVersion": "example.org/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"text": "x" * 200_000}},
    {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.org"},
        "spec": {
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
        },
    },
    {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "widget"}, "stringData": {"word": OTHER_WORD}},
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-public", "labels": {"widgets": "few"}}},
]


def word_of(stack, *secret):
    return base64.b64decode(stack.get("secret", *secret)["data"]["word"]).decode()


def shop(stack):
    return stack.cluster["addons"]["charts"]["shop"]


def test_metrics_server_measures_every_node_over_verified_tls(stack):
    def measured():
        return {line.split()[0] for line in stack.kubectl("top", "nodes", "--no-headers").splitlines() if "%" in line}

    eventually(lambda: measured() == set(stack.nodes()) - set(stack.nodes("etcd")))
    [container] = stack.get("-n", "kube-system", "deploy/metrics-server")["spec"]["template"]["spec"]["containers"]
    assert any(argument.startswith("--kubelet-") for argument in container["args"])
    assert not any("insecure" in argument for argument in container["args"])


def test_one_up_adds_a_chart_and_manifests_and_shows_no_secret(stack):
    chart = stack.folder / "config/shop"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (chart / "templates/all.yaml").write_text(TEMPLATE)
    (stack.folder / "config/widgets.yaml").write_text(yaml.safe_dump_all(OBJECTS))
    release = {"path": "shop", "values": {"image": PROBE, "replicas": 1}, "secret_values_env": "SHOP_VALUES"}
    stack.cluster.setdefault("addons", {}).update(charts={"shop": release}, manifests=["widgets.yaml"])
    assert "addons.charts.shop.secret_values_env: SHOP_VALUES is not set" in stack.refused()
    stack.env["SHOP_VALUES"] = stack.own_variables["SHOP_VALUES"] = f"word: {WORD}"

    said = stack.up("--diff")

    assert "addon/shop" in said
    assert [is_ready(pod) for pod in stack.get("-n", "shop", "pods")["items"]] == [True]
    assert (word_of(stack, "shop", "-n", "shop"), word_of(stack, "widget")) == (WORD, OTHER_WORD)
    assert stack.get("widgets.example.org/one")["spec"] == OBJECTS[0]["spec"]
    clear = stack.printed + stack.run("pulumi", "stack", "export").stdout
    clear += "".join(file.read_text() for file in (stack.folder / ".kubewright/addons").glob("*/*"))
    revealed = stack.run("pulumi", "stack", "export", "--show-secrets").stdout
    for word in (WORD, OTHER_WORD):
        assert word in revealed
        assert word not in clear


def test_one_up_changes_a_value_of_a_release_left_pending_and_drops_the_manifests(stack):
    [first] = stack.get("-n", "shop", "secrets", "-l", "owner=helm")["items"]
    stack.apply(pending_after(first))
    shop(stack)["values"]["replicas"] = 2
    del stack.cluster["addons"]["manifests"]

    ran = changed(stack.up())

    assert ran == {"addon/shop", "addon/shop/removal", "addon/manifests", "addon/manifests/removal", "settings"}
    assert stack.get("-n", "shop", "deploy/shop")["status"]["availableReplicas"] == 2
    assert not stack.kubectl("get", "crd/widgets.example.org", "secret/widget", "--ignore-not-found")
    assert stack.get("namespace/kube-public")["status"]["phase"] == "Active"


def pending_after(record):
    """The record that a Helm which was killed in an upgrade leaves."""
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"]))))
    release["version"], release["info"]["status"] = 2, "pending-upgrade"
    labels = {**record["metadata"]["labels"], "version": "2", "status": "pending-upgrade"}
    return {
        **record,
        "metadata": {"name": "sh.helm.release.v1.shop.v2", "namespace": "shop", "labels": labels},
        "data": {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()},
    }


def test_an_image_that_cannot_be_pulled_is_named_and_the_broken_chart_can_be_taken_out(stack):
    absent = "localhost/kubewright/absent:1"
    shop(stack)["values"]["image"] = absent
    said = stack.refused("up")
    # At its deadline, the code would be `addon-not-ready`.
    assert f"cannot pull the image {absent} [addon-image]" in said

    del stack.cluster["addons"]["charts"]
    stack.up()
    assert stack.get("-n", "shop", "deployments,secrets")["items"] == []


def test_someone_elses_release_is_neither_taken_over_nor_uninstalled(stack):
    labels = {"owner": "helm", "name": "theirs", "version": "1", "status": "deployed"}
    metadata = {"name": "sh.helm.release.v1.theirs.v1", "namespace": "default", "labels": labels}
    stack.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    with stack.live() as live, live.api() as api:
        release = Helm(api, "theirs", "default", 10)
        with pytest.raises(Diagnosis, match="is someone else's, and was left untouched"):
            release.install(b"", {}, None)
        release.uninstall()
    assert stack.get("secret", metadata["name"])["metadata"]["labels"] == labels


def test_a_namespace_that_leaves_the_manifests_stays_while_it_holds_a_claim(stack):
    spaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in ("empty", "stocked")]
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "stocked"}}
    with stack.live() as live, live.api() as api:
        objects.apply(api, spaces)
        stack.apply({**claim, "spec": size})
        Ledger(api).prune([])
    assert (
        stack.kubectl("get", "namespaces", "empty", "stocked", "--ignore-not-found", "-o=name") == "namespace/stocked\n"
    )
