"""What the add-ons' steps decide, against an API that is a dictionary."""

import json

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import local_volumes, revision, rollout
from kubewright.remote.api import path_of
from kubewright.remote.applied import AppliedObjects
from kubewright.remote.objects import ClusterObjects, Entry


class Api:
    def __init__(self, held):
        self.held, self.deleted = held, []

    def get(self, path):
        return self.held.get(path.partition("?")[0])

    def apply(self, body):
        self.held[path_of(body)] = body

    def delete(self, path, options=None):
        self.deleted.append(path.rpartition("/")[2])
        self.held.pop(path, None)

    def request(self, method, path):
        return 200, json.dumps(self.held[path]) if path in self.held else "the last line"


def resources(*kinds):
    listed = [{"kind": kind, "name": f"{kind.lower()}s", "namespaced": inside} for kind, inside in kinds]
    return {"resources": [each | {"verbs": ["list", "delete"]} for each in listed]}


def thing(name, owner=None, **metadata):
    owners = [{"apiVersion": owner.version, "kind": owner.kind, "name": owner.name}] if owner else []
    return {"metadata": {"name": name, "uid": name, "namespace": "shop", "ownerReferences": owners, **metadata}}


SHOP, SYSTEM = (Entry("v1", "Namespace", "default", name) for name in ("shop", "kube-system"))
SETTINGS, WIDGET = Entry("v1", "ConfigMap", "shop", "settings"), Entry("example.org/v1", "Widget", "shop", "widget")


@pytest.mark.parametrize(
    ("wanted", "deleted"),
    [
        ([], ["widget", "settings", "shop", "addons.manifests"]),
        ([SETTINGS], ["widget"]),
        ([SHOP._replace(namespace="stray"), SYSTEM, SETTINGS, WIDGET._replace(version="example.org/v2")], []),
    ],
    ids=["custom objects go first and what was there stays", "a namespace in use stays", "the same objects stay"],
)
def test_pruning(wanted, deleted):
    api = Api({"/api/v1": resources(("Namespace", False), ("ConfigMap", True)), "/api/v1/namespaces/kube-system": {}})
    AppliedObjects(api).enter([SHOP, SYSTEM, WIDGET, SETTINGS])
    api.held |= {f"/apis/example.org/{version}": resources(("Widget", True)) for version in ("v1", "v2")}
    api.held |= {"/apis": {"groups": []}, "/api/v1/namespaces/shop": thing("shop")}
    api.held["/api/v1/namespaces/shop/configmaps"] = {"items": [thing("settings")] * (SETTINGS in wanted)}
    later = AppliedObjects(api)
    later.enter(wanted)
    later.prune(wanted)
    assert api.deleted == deleted


CLAIM = Entry("v1", "PersistentVolumeClaim", "shop", "data")
DEFINITION = Entry("apiextensions.k8s.io/v1", "CustomResourceDefinition", "default", "widgets.example.org")


def having_applied(*entries):
    """An API with these objects, and their inventory."""
    held = {"/api/v1": resources(("Namespace", False), ("ConfigMap", True), ("PersistentVolumeClaim", True))}
    held |= {"/apis/example.org/v1": resources(("Widget", True)), "/apis": {"groups": []}}
    api = Api(held | {"/apis/apiextensions.k8s.io/v1": resources(("CustomResourceDefinition", False))})
    applied = AppliedObjects(api)
    applied.enter(entries)
    spec = {"group": "example.org", "names": {"kind": "Widget", "plural": "widgets"}}
    spec["versions"] = [{"name": "v1", "served": True}]
    api.held |= {ClusterObjects(api).path(entry): thing(entry.name) | {"spec": spec} for entry in entries}
    return api, applied


@pytest.mark.parametrize(
    ("container", "path"),
    [(SHOP, "/api/v1/namespaces/shop/configmaps"), (DEFINITION, "/apis/example.org/v1/widgets")],
    ids=["namespace", "definition"],
)
@pytest.mark.parametrize(
    ("inside", "stays"),
    [([], False), ([thing("theirs")], True), ([thing("orphan", SETTINGS), thing("a", deletionTimestamp="1")], False)],
    ids=["empty", "someone else's object", "objects that are going"],
)
def test_a_container_stays_while_it_holds_something(container, path, inside, stays):
    api, applied = having_applied(container, SETTINGS)
    api.held[path] = {"items": inside}
    applied.prune([])
    assert (container.name not in api.deleted, "settings" in api.deleted) == (stays, True)


def test_a_namespace_stays_if_no_plan_had_it_or_the_api_cannot_tell_what_it_holds(monkeypatch):
    api, applied = having_applied(SHOP)
    applied.prune([], planned=[])
    assert "shop" not in api.deleted
    api, applied = having_applied(SHOP)
    monkeypatch.setattr(api, "request", lambda *_: (503, ""))
    applied.prune([])
    assert "shop" not in api.deleted


def test_no_claim_goes_that_the_plan_did_not_show():
    api, applied = having_applied(CLAIM, WIDGET, SETTINGS)
    with pytest.raises(Diagnosis, match=r"(?s)\[addon-loses-data\].*\| PersistentVolumeClaim shop/data$"):
        applied.refuse_loss([], planned=[])
    applied.refuse_loss([], planned=[CLAIM.label])
    api.held["/api/v1/persistentvolumeclaims"] = {"items": [thing("its-own", WIDGET)]}
    with pytest.raises(Diagnosis, match=r"\| Widget.example.org shop/widget$"):
        applied.refuse_loss([CLAIM], planned=[])


def volume_with(term, made_by, selected=None):
    notes = {"pv.kubernetes.io/provisioned-by": made_by, local_volumes.SELECTED_NODE: selected}
    spec = {"persistentVolumeReclaimPolicy": "Retain"}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}} if term else {}
    return Api({local_volumes.VOLUMES: {"items": [thing("data", annotations=notes) | {"spec": spec}]}})


def tied(kind, key, value):
    return {kind: [{"key": key, "operator": "In", "values": [value]}]}


@pytest.mark.parametrize(
    "volume",
    [
        (tied("matchExpressions", "kubernetes.io/hostname", "one"), "cluster.local/own-local-path-provisioner", "one"),
        (tied("matchExpressions", "example.org/disk", "7"), "rancher.io/local-path", "one"),
        (tied("matchFields", "metadata.name", "one"), "rancher.io/local-path"),
    ],
    ids=["another provisionerName", "a nodeAffinityKey", "as 0.0.29 writes it"],
)
def test_a_local_volume_keeps_its_node_however_the_provisioner_is_set_up(volume):
    api = volume_with(*volume)
    local_volumes.refuse_loss(api, "two")
    with pytest.raises(Diagnosis, match="pv/data"):
        local_volumes.refuse_loss(api, "one")


@pytest.mark.parametrize(
    "term", [None, {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]
)
def test_a_volume_on_a_shared_file_system_keeps_no_node(term):
    assert local_volumes._on(volume_with(term, "rancher.io/local-path", "one"), "one") == []


def test_a_releases_objects_are_read_whatever_their_yaml():
    documents = [
        "# Source: empty.yaml\n",
        'apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Namespace, metadata: {name: "010"}}]\n',
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: data\nspec: {a: &a 1, b: &a 2}\n",
    ]
    release = {"namespace": "shop", "manifest": "".join(f"---\n{each}" for each in documents)}
    assert [entry.label for entry in revision.objects(release)] == ["Namespace 010", CLAIM.label]
    stored = {"data": revision.encode(revision.without(release, [CLAIM]))}
    assert [entry.label for entry in revision.objects(revision.decode(stored))] == ["Namespace 010"]


def deployment_with(**reasons):
    """Its revision is `new`. Each keyword is a revision with one pod, which waits for that reason."""

    def metadata(name, number, owner):
        notes, labels = {"deployment.kubernetes.io/revision": number}, {"pod-template-hash": number}
        owned = {"ownerReferences": [{"uid": owner, "name": owner}], "generation": 2}
        return {"name": name, "uid": name, "namespace": "a", "annotations": notes, "labels": labels, **owned}

    def pod(number, reason):
        container = {"name": "c", "image": number, "ready": False, "state": {"waiting": {"reason": reason}}}
        status = {"containerStatuses": [container]}
        return {
            "metadata": metadata(f"p-{number}", number, f"web-{number}"),
            "spec": {"nodeName": "n"},
            "status": status,
        }

    held = {
        "/apis/apps/v1/namespaces/a/replicasets": [
            {"metadata": metadata(f"web-{each}", each, "web")} for each in reasons
        ],
        "/api/v1/namespaces/a/pods": [pod(*each) for each in reasons.items()],
        "/api/v1/namespaces/a/events": [],
        "/api/v1/nodes": [],
    }
    web = {"kind": "Deployment", "metadata": metadata("web", "new", ""), "spec": {"selector": {}, "replicas": 1}}
    web["status"] = {"observedGeneration": 2}
    return rollout.Rollout(Api({path: {"items": items} for path, items in held.items()}), "web", lambda: [web]), web


def test_only_persistent_trouble_of_the_current_revision_ends_the_wait(monkeypatch):
    failing, web = deployment_with(new="ErrImagePull")
    failing.check([web])
    monkeypatch.setattr(rollout, "GRACE_SECONDS", 0)
    with pytest.raises(Diagnosis, match=r"n cannot pull the image new \[addon-image\]"):
        failing.check([web])
    fixing, web = deployment_with(old="ErrImagePull", new="ContainerCreating")
    with pytest.raises(Diagnosis, match=r"the Deployment a/web did not get ready in time"):
        fixing.wait(0)
    crashing, web = deployment_with(new="CrashLoopBackOff")
    with pytest.raises(Diagnosis, match=r"(?s)\[addon-crashes\].*the last line"):
        crashing.check([web])


@pytest.mark.parametrize(
    ("message", "fails"),
    [
        ("services have not yet been read at least once, cannot construct envvars", False),
        ("failed to sync secret cache: timed out waiting for the condition", False),
        ('secret "a" not found', True),
    ],
)
def test_a_kubelet_that_has_yet_to_read_the_api_is_no_fault_of_the_pod(message, fails):
    waiting = {"reason": "CreateContainerConfigError", "message": message}
    assert bool(rollout.failure_of({"state": {"waiting": waiting}})) == fails
