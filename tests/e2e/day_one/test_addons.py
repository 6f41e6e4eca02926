"""Add-ons on a running local cluster, which the fixture `stack` gives. Each test leaves it as it found it."""

import base64
import copy
import gzip

import pytest
import yaml

from kubewright.artifacts import chart_folder
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import revision
from kubewright.remote.applied import AppliedObjects
from kubewright.remote.helm import Helm
from kubewright.remote.nodes import is_ready
from kubewright.remote.objects import Entry
from kubewright.spec.deletions import DEFINITION
from kubewright.steps import objects
from tests.support import checks, keys, leaks
from tests.support.addons import claim, planned, thing, write_chart
from tests.support.checks import PROBE
from tests.support.stack import changed, eventually

WORD, OTHER_WORD = "chart-swordfish", "manifest-marlin"
TEMPLATE = """
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData:
  word: {{ .Values.word | quote }}
  key: {{ (first .Values.users).key | quote }}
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


def definition(kind):
    names = {"plural": f"{kind.lower()}s", "kind": kind}
    spec = {"group": "example.org", "scope": "Namespaced", "names": names}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}]
    return thing("CustomResourceDefinition", f"{kind.lower()}s.example.org", None, "apiextensions.k8s.io/v1", spec=spec)


def existing(stack, *names):
    return {line.rpartition("/")[2] for line in stack.kubectl("get", *names, "--ignore-not-found", "-o=name").split()}


def word_of(stack, *secret, key="word"):
    return base64.b64decode(stack.get("secret", *secret)["data"][key]).decode()


@pytest.fixture
def restored(stack):
    """Puts the cluster file back, if the test ended before it did."""
    before = copy.deepcopy(stack.cluster)
    yield
    if stack.cluster != before:
        stack.cluster = before
        stack.up()
    stack.kubectl("delete", "namespace/shop", "crd/gadgets.example.org", "--ignore-not-found", "--wait=false")


def test_metrics_server_measures_every_node_over_verified_tls(stack):
    def measured():
        return {line.split()[0] for line in stack.kubectl("top", "nodes", "--no-headers").splitlines() if "%" in line}

    eventually(lambda: measured() == set(stack.nodes()) - set(stack.nodes("etcd")))
    [container] = stack.get("-n", "kube-system", "deploy/metrics-server")["spec"]["template"]["spec"]["containers"]
    assert any(argument.startswith("--kubelet-") for argument in container["args"])
    assert not any("insecure" in argument for argument in container["args"])


def test_a_chart_and_manifests_come_change_and_go_with_no_secret_shown_and_no_loss_unplanned(stack, restored):
    in_values, in_manifest, in_file = keys.new_key(), keys.new_key(), keys.new_key()
    write_chart(stack.folder / "config/shop", TEMPLATE)
    # The object comes before its definition, and the file is larger than an environment variable may be.
    widget = thing("Widget", "one", version="example.org/v1", spec={"text": "x" * 200_000})
    system = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-public", "labels": {"a": "b"}}}
    staying = [thing("Secret", "widget", stringData={"word": OTHER_WORD}), system]
    staying.append(thing("ConfigMap", "widget", data={"key": in_manifest}))
    manifests = stack.folder / "config/widgets.yaml"
    manifests.write_text(
        yaml.safe_dump_all([widget, definition("Widget"), definition("Gadget"), claim("data"), *staying])
    )
    values = {"image": PROBE, "replicas": 1, "users": [{"key": in_values}]}
    addons, [worker] = stack.cluster["addons"], stack.nodes("worker")
    addons["charts"] = {"shop": {"path": "shop", "values": values, "secret_values_env": "SHOP_VALUES"}}
    addons["manifests"] = ["widgets.yaml"]
    stack.cluster["pools"]["workers"]["files"] = [{"path": "/etc/shop.key", "content": in_file}]
    assert "addons.charts.shop.secret_values_env: SHOP_VALUES is not set" in stack.refused()
    stack.env["SHOP_VALUES"] = stack.own_variables["SHOP_VALUES"] = f"word: {WORD}"

    assert "addon/shop" in stack.up("--diff")

    assert [is_ready(pod) for pod in stack.get("-n", "shop", "pods")["items"]] == [True]
    assert (word_of(stack, "shop", "-n", "shop"), word_of(stack, "widget")) == (WORD, OTHER_WORD)
    assert word_of(stack, "shop", "-n", "shop", key="key") == in_values
    assert stack.get("configmap/widget")["data"] == {"key": in_manifest}
    assert stack.get("widgets.example.org/one")["spec"] == widget["spec"]
    assert stack.ssh(worker, "stat -c %a /etc/shop.key; cat /etc/shop.key") == f"600\n{in_file}"
    secrets = leaks.Secrets.of(stack)
    assert all(secrets.found_in({"": each}) for each in (WORD, OTHER_WORD, in_values, in_manifest, in_file))

    # A value changes in a release that was left pending, and objects with data leave the manifests.
    [first] = stack.get("-n", "shop", "secrets", "-l", "owner=helm")["items"]
    stack.apply(pending_after(first), thing("Gadget", "theirs", version="example.org/v1"))
    values["replicas"] = 2
    manifests.write_text(yaml.safe_dump_all(staying))
    code, plan = planned(stack)
    definitions = [f"{DEFINITION} {name}.example.org" for name in ("gadgets", "widgets")]
    assert (code, plan["data_loss"]) == (4, [{"kind": "object", "names": [*definitions, "PersistentVolumeClaim data"]}])
    assert "Widget.example.org one" in plan["clusters"][0]["addons"][0]["deletes"]

    ran = changed(stack.up())

    steps = {f"addon/{name}{part}" for name in ("shop", "manifests") for part in ("", "/removal")}
    assert ran == {*steps, "addon/manifests/objects-1", "addon/manifests/text", "settings"}
    assert stack.get("-n", "shop", "deploy/shop")["status"]["availableReplicas"] == 2
    assert existing(stack, "crd/widgets.example.org", "pvc/data", "gadgets.example.org/theirs") == {"theirs"}
    checks.no_secret_shows(stack)

    # An image that cannot be pulled is named. At its deadline, the code would be `addon-not-ready`.
    values["image"] = absent = "localhost/kubewright/absent:1"
    assert f"cannot pull the image {absent} [addon-image]" in stack.refused("up")

    # The last manifest goes, while the cluster has a claim from manifests that the state does not know.
    del addons["charts"], addons["manifests"], stack.cluster["pools"]["workers"]["files"]
    with stack.live() as live, live.api() as api:
        AppliedObjects(api).enter([Entry.of(claim("newer"))])
    stack.apply(claim("newer"))
    said = stack.run_delete_step("addon/manifests/removal").stdout
    assert "[addon-loses-data]" in said and existing(stack, "pvc/newer", "secret/widget") == {"newer", "widget"}
    stack.kubectl("delete", "pvc/newer")
    stack.up()
    assert stack.get("-n", "shop", "deployments,secrets")["items"] == []
    assert existing(stack, "secret/widget", "configmap/widget") == set()
    assert stack.get("namespace/kube-public")["status"]["phase"] == "Active"


def pending_after(record):
    """The record that a Helm which was killed in an upgrade leaves."""
    release = revision.decode(record)
    release["version"], release["info"]["status"] = 2, "pending-upgrade"
    labels = {**record["metadata"]["labels"], "version": "2", "status": "pending-upgrade"}
    metadata = {"name": "sh.helm.release.v1.shop.v2", "namespace": "shop", "labels": labels}
    return {**record, "metadata": metadata, "data": revision.encode(release)}


def test_the_search_finds_a_secret_in_a_nodes_arguments_and_files(stack):
    [node] = stack.nodes("control-plane")
    key = "$(sed -n 2p /etc/kubernetes/pki/ca.key)"
    plant = (
        f"echo {key} | base64 -w0 >/etc/planted; setsid sh -c 'sleep 60; :' {key} >/dev/null 2>&1 </dev/null & echo $!"
    )
    process = int(stack.ssh(node, plant))
    try:
        found = leaks.Secrets.of(stack).found_in(leaks.on_the_nodes(stack))
    finally:
        stack.ssh(node, f"rm /etc/planted; kill -- -{process} || kill {process}")
    assert {name for name, _ in found} == {f"{node}: process arguments", f"{node}: files that all can read"}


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
    stack.kubectl("delete", "secret", metadata["name"])


def test_a_chart_drops_no_data_in_an_upgrade_and_leaves_what_others_use(stack, tmp_path):
    def chart(*objects):
        write_chart(tmp_path / "depot", yaml.safe_dump_all(objects))
        return gzip.compress(chart_folder.pack(tmp_path / "depot"))

    rest = [definition("Crate"), definition("Barrel"), thing("Namespace", "depot"), thing("ConfigMap", "a", "depot")]
    with stack.live() as live, live.api() as api:
        release, moved = (Helm(api, "depot", namespace, 120) for namespace in ("default", "kube-public"))
        try:
            release.install(chart(*rest, claim("kept"), claim("stock")), {}, None)
            assert {"PersistentVolumeClaim stock", "Namespace depot", "ConfigMap depot/a"} < set(release.labels())
            stack.kubectl("annotate", "pvc/kept", "helm.sh/resource-policy=keep")
            with pytest.raises(Diagnosis, match="addon-loses-data") as refused:
                release.install(chart(*rest[1:]), {}, None)
            assert refused.value.evidence == f"{DEFINITION} crates.example.org\nPersistentVolumeClaim stock"
            release.install(chart(*rest, claim("stock")), {}, None)
            stack.apply(thing("Crate", "theirs", "depot", "example.org/v1"))

            release.uninstall()

            assert existing(stack, "pvc/kept", "pvc/stock", "crd/barrels.example.org") == {"kept"}
            assert existing(stack, "-n", "depot", "crates.example.org/theirs", "configmap/a") == {"theirs"}
            moved.install(chart(*rest), {}, None)
            stack.kubectl("delete", "-n", "depot", "crates.example.org/theirs")
        finally:
            release.uninstall()
            moved.uninstall()
            stack.kubectl("delete", "pvc/kept", "--ignore-not-found")
    assert existing(stack, "namespace/depot", "crd/crates.example.org") == set()


def test_a_namespace_that_leaves_the_manifests_stays_while_it_holds_what_others_applied(stack):
    spaces = [thing("Namespace", name) for name in ("empty", "stocked")]
    workload = checks.web("ours", checks.pod_spec("serve"))
    for each in workload:
        each["metadata"]["namespace"] = "empty"
    with stack.live() as live, live.api() as api:
        try:
            objects.apply(api, [*spaces, *workload, claim("data", "empty")], [], waits=False)
            stack.apply(thing("ConfigMap", "theirs", "stocked"))
            with pytest.raises(Diagnosis, match=r"(?s)addon-loses-data.*PersistentVolumeClaim empty/data"):
                objects.apply(api, spaces, [])
            assert existing(stack, "-n", "empty", "deploy/ours", "pvc/data") == {"ours", "data"}
        finally:
            AppliedObjects(api).prune([])
    assert existing(stack, "namespace/empty", "namespace/stocked") == {"stocked"}
    assert existing(stack, "-n", "stocked", "configmap/theirs") == {"theirs"}
    stack.kubectl("delete", "namespace/stocked", "--wait=false")
