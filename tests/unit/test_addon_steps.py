"""What the add-ons' steps decide, against an API that is a dictionary."""

import base64
import json

import pytest

from kubewright.addons import masking, rollout
from kubewright.addons.ledger import Entry, Ledger
from kubewright.diagnosis import Diagnosis
from kubewright.remote.api import path_of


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
        return 200, "the last line"


def test_a_secret_is_hidden_however_it_is_quoted():
    secrets = {"a": ['pa"ss\u00e9word', "first line\nsecond line"], "pin": "42"}
    wrapped = base64.b64encode(b"user:first line").decode()
    said = f"got {json.dumps(secrets['a'][0])} and {wrapped}, second line, 42 of 1420"
    assert masking.mask(said, secrets) == 'got "[secret]" and [secret], [secret], [secret] of 1420'


def resources(*kinds):
    return {"resources": [{"kind": kind, "name": f"{kind.lower()}s", "namespaced": inside} for kind, inside in kinds]}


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
    Ledger(api).enter([SHOP, SYSTEM, WIDGET, SETTINGS])
    api.held |= {f"/apis/example.org/{version}": resources(("Widget", True)) for version in ("v1", "v2")}
    later = Ledger(api)
    later.enter(wanted)
    later.prune(wanted)
    assert api.deleted == deleted


def deployment_with(**reasons):
    """Its revision is `new`. Each keyword is a revision with one pod, which waits for that reason."""

    def metadata(name, revision, owner):
        notes, labels = {"deployment.kubernetes.io/revision": revision}, {"pod-template-hash": revision}
        owned = {"ownerReferences": [{"uid": owner, "name": owner}], "generation": 2}
        return {"name": name, "uid": name, "namespace": "a", "annotations": notes, "labels": labels, **owned}

    def pod(revision, reason):
        container = {"name": "c", "image": revision, "ready": False, "state": {"waiting": {"reason": reason}}}
        status = {"containerStatuses": [container]}
        return {
            "metadata": metadata(f"p-{revision}", revision, f"web-{revision}"),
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


def test_only_lasting_trouble_of_the_current_revision_ends_the_wait(monkeypatch):
    failing, web = deployment_with(new="ErrImagePull")
    failing.check([web])
    monkeypatch.setattr(rollout, "GRACE_SECONDS", 0)
    with pytest.raises(Diagnosis, match=r"n cannot pull the image new \[addon-image\]"):
        failing.check([web])
    mending, web = deployment_with(old="ErrImagePull", new="ContainerCreating")
    with pytest.raises(Diagnosis, match=r"the Deployment a/web did not get ready in time"):
        mending.wait(0)
    crashing, web = deployment_with(new="CrashLoopBackOff")
    with pytest.raises(Diagnosis, match=r"(?s)\[addon-crashes\].*the last line"):
        crashing.check([web])
