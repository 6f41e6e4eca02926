"""A plan names the objects and disks that go, and no key."""

import json

import pytest

from kubewright.plan import formats
from kubewright.plan.report import Loss
from tests.support import keys
from tests.unit.plan.previews import local, named, report_of, resource, state_of
from tests.unit.render.samples import spec_of

CLAIM, SETTINGS = "PersistentVolumeClaim shop/data", "ConfigMap shop/settings"
DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io widgets.example.org"


def with_manifests(*labels, begun=None):
    """`begun` is what the last run set out to apply."""
    state = state_of(spec_of()) | local("cluster/addon/manifests/removal", {})
    state |= local("cluster/addon/manifests/objects-1", {"objects": list(begun or labels)})
    return state | local("cluster/addon/manifests", {"objects": dict.fromkeys(labels, "1"), "attempt": bool(begun)})


@pytest.mark.parametrize("label", [CLAIM, DEFINITION, "PersistentVolume disk", "Namespace old"])
def test_an_object_with_data_that_leaves_the_manifests_is_a_loss(label):
    report = report_of(with_manifests(SETTINGS, label), with_manifests(SETTINGS))
    assert (report.result, report.data_loss) == ("destructive", [Loss("object", [label])])
    assert label in formats.as_markdown(report).partition("### Cluster")[0]


def test_any_other_is_named_and_is_no_loss():
    labels = [f"ConfigMap a/{number:02}" for number in range(40)]
    report = report_of(with_manifests(CLAIM, *labels), with_manifests(CLAIM))
    assert (report.result, report.clusters[0].addons[0].deletes) == ("change", labels)
    assert all(f"    deletes {label}\n" in formats.as_text(report) for label in labels)


def test_what_stays_is_no_loss():
    old = with_manifests("Namespace shop", "Namespace kube-system", "PersistentVolumeClaim a", "PersistentVolume x/b")
    report = report_of(old, with_manifests(SETTINGS, "PersistentVolumeClaim default/a", "PersistentVolume b"))
    assert (report.result, report.clusters[0].addons[0].deletes) == ("change", [])


def test_what_a_failed_run_applied_is_a_loss_too():
    report = report_of(with_manifests(SETTINGS, begun=[SETTINGS, CLAIM]), with_manifests(SETTINGS))
    assert report.data_loss == [Loss("object", [CLAIM])]


def test_the_last_manifest_of_a_state_without_records():
    old = {urn: each for urn, each in with_manifests(CLAIM, SETTINGS).items() if "objects-" not in urn}
    report = report_of(old, state_of(spec_of()))
    assert report.data_loss == [Loss("addon", ["manifests"]), Loss("object", [CLAIM])]
    assert report.clusters[0].addons[0].deletes == [SETTINGS, CLAIM]


def test_a_charts_objects_go_with_it_or_its_namespace():
    def with_chart(namespace, replicas=1):
        said = {"stdout": json.dumps({"objects": [SETTINGS, CLAIM]})}
        chart = local("cluster/addon/shop", {"namespace": namespace, "replicas": replicas}, outputs=said)
        return state_of(spec_of()) | chart | local("cluster/addon/shop/removal", {}, triggers=[namespace])

    for new in (state_of(spec_of()), with_chart("other")):
        report = report_of(with_chart("shop"), new)
        assert report.data_loss == [Loss("addon", ["shop"]), Loss("object", [CLAIM])]
        assert report.clusters[0].addons[0].deletes == [SETTINGS, CLAIM]
    assert report_of(with_chart("shop"), with_chart("shop", 2)).data_loss == []


def test_a_removed_host_that_is_wiped_if_it_answers_is_a_loss():
    def waiting(attempt):
        record = {"attempt": attempt, "retried": [{"target": {"name": "c-control-9"}}]}
        return state_of(spec_of()) | local("cluster/removed-hosts", record)

    assert report_of(waiting(1), waiting(2)).data_loss == [Loss("host", ["c-control-9"])]


def test_a_boot_volume_goes_with_its_server():
    def servers(image):
        kind, volume = "openstack:compute/instance:Instance", {"blockDevices": [{"volumeSize": 40}]}
        state = state_of(spec_of()) | resource(kind, "cluster/c-work-1/server", {"triggers": image, **volume})
        return state | resource(kind, "cluster/c-work-2/server", {"triggers": image})

    losses = report_of(servers("old"), servers("new")).data_loss
    assert losses == [Loss("disk", ["c-work-1", "c-work-2"]), Loss("boot-volume", ["c-work-1"])]


@pytest.mark.parametrize("record", [True, False])
def test_a_key_that_an_earlier_release_recorded_in_clear_is_not_shown(record):
    key = keys.encoded(keys.new_key())
    old = state_of(spec_of(work={"files": [{"path": "/etc/a", "content": "THE-KEY"}]}), record=record)
    old |= local("cluster/addon/shop", {"values": {"tls": [{"key": "THE-KEY"}]}})
    old = json.loads(json.dumps(old).replace("THE-KEY", key))
    new = state_of(spec_of(work={"files": [{"path": "/etc/a", "content": "other"}]}))
    new |= local("cluster/addon/shop", {"values": {"tls": []}})
    assert key in named(old, "c-work-1/files")["inputs"]["stdin"]
    said = formats.as_json(report_of(old, new))
    assert "values.tls" in said and key[-40:] not in said
