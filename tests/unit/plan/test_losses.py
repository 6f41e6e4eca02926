"""A plan names the objects and disks that go, and no key."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from kubewright.lifecycle.decision import Loss
from kubewright.plan import formats
from kubewright.render.files import Payload
from kubewright.spec import from_mapping
from kubewright.state.records import RemovedHost
from tests.support import keys
from tests.unit.lifecycle.simulator import World
from tests.unit.lifecycle.states import target_of
from tests.unit.plan.previews import addon, chart, local, named, renderer, report_of, report_on, state_of
from tests.unit.render.samples import spec_of

CLAIM, SETTINGS = "PersistentVolumeClaim shop/data", "ConfigMap shop/settings"
DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io widgets.example.org"


def manifests(labels, begun=None):
    """`begun` is what the last run set out to apply."""
    record = local("cluster/addon/manifests/objects-1", {"objects": list(begun or labels)})
    return record | addon("manifests", {"objects": dict.fromkeys(labels, "1"), "attempt": 1 + bool(begun)})


def with_manifests(*labels, begun=None):
    return state_of(spec_of()) | manifests(labels, begun)


def report_with(old, *labels):
    spec = replace(spec_of(), addons=replace(spec_of().addons, manifests=(Path("objects.yaml"),)))
    return report_of(old, spec, manifests(labels), objects=labels)


@pytest.mark.parametrize("label", [CLAIM, DEFINITION, "PersistentVolume disk", "Namespace old"])
def test_an_object_with_data_that_leaves_the_manifests_is_a_loss(label):
    report = report_with(with_manifests(SETTINGS, label), SETTINGS)
    assert (report.result, report.data_loss) == ("destructive", [Loss("object", [label])])
    assert label in formats.as_markdown(report).partition("### Cluster")[0]


def test_any_other_is_named_and_is_no_loss():
    labels = [f"ConfigMap a/{number:02}" for number in range(40)]
    report = report_with(with_manifests(CLAIM, *labels), CLAIM)
    assert (report.result, report.clusters[0].addons[0].deletes) == ("change", labels)
    assert all(f"    deletes {label}\n" in formats.as_text(report) for label in labels)


def test_what_stays_is_no_loss():
    old = with_manifests("Namespace shop", "Namespace kube-system", "PersistentVolumeClaim a", "PersistentVolume x/b")
    report = report_with(old, SETTINGS, "PersistentVolumeClaim default/a", "PersistentVolume b")
    assert (report.result, report.clusters[0].addons[0].deletes) == ("change", [])


def test_what_a_failed_run_applied_is_a_loss_too():
    report = report_with(with_manifests(SETTINGS, begun=[SETTINGS, CLAIM]), SETTINGS)
    assert report.data_loss == [Loss("object", [CLAIM])]


def test_the_last_manifest_of_a_state_without_records():
    old = {urn: each for urn, each in with_manifests(CLAIM, SETTINGS).items() if "objects-" not in urn}
    report = report_of(old, spec_of())
    assert report.data_loss == [Loss("addon", ["manifests"]), Loss("object", [CLAIM])]
    assert report.clusters[0].addons[0].deletes == [SETTINGS, CLAIM]


def test_a_charts_objects_go_with_it_or_its_namespace():
    def steps(namespace, replicas=1):
        return addon("shop", {"namespace": namespace, "replicas": replicas}, namespace, {"objects": [SETTINGS, CLAIM]})

    def with_chart(namespace, replicas=1):
        return spec_of(addons={"charts": {"shop": chart(namespace)}}), steps(namespace, replicas)

    old = state_of(spec_of()) | steps("shop")
    for new in ((spec_of(), {}), with_chart("other")):
        report = report_of(old, *new)
        assert report.data_loss == [Loss("addon", ["shop"]), Loss("object", [CLAIM])]
        assert report.clusters[0].addons[0].deletes == [SETTINGS, CLAIM]
    assert report_of(old, *with_chart("shop", 2)).data_loss == []


def test_a_removed_host_that_is_wiped_if_it_answers_is_a_loss():
    spec = from_mapping({"ssh": {}, "pools": {"control": {"role": "control-plane", "hosts": {"1": "10.0.0.1"}}}}, "c")
    world = World().up(spec)
    world.prior.waiting_hosts = [RemovedHost(target_of("c-control-9", "10.0.0.9"), "disk")]
    assert report_on(world, spec).data_loss == [Loss("host", ["c-control-9"])]


def test_a_boot_volume_goes_with_its_server():
    def cluster(image):
        worker = {"role": "worker", "count": 1, "flavor": "small", "image": image}
        control = worker | {"role": "control-plane", "image": "debian-13"}
        pools = {"control": control, "a": worker | {"boot_volume": {"size": 40}}, "b": worker}
        return from_mapping({"openstack": {"external_network": "public"}, "pools": pools}, "c")

    losses = report_on(World().up(cluster("debian-13")), cluster("flatcar")).data_loss
    assert losses == [Loss("disk", ["c-a-1", "c-b-1"]), Loss("boot-volume", ["c-a-1"])]


@pytest.mark.parametrize("record", [True, False])
def test_a_key_that_an_earlier_release_recorded_in_clear_is_not_shown(record):
    key = keys.encoded(keys.new_key())

    def render(spec, node):
        return {kind: Payload.parse(it.text.replace("THE-KEY", key)) for kind, it in renderer()(spec, node).items()}

    old = state_of(spec_of(work={"files": [{"path": "/etc/a", "content": "THE-KEY"}]}), record=record, render=render)
    old |= addon("shop", {"values": {"tls": [{"key": "THE-KEY"}]}}, "shop")
    old = json.loads(json.dumps(old).replace("THE-KEY", key))
    new = spec_of(work={"files": [{"path": "/etc/a", "content": "other"}]}, addons={"charts": {"shop": chart("shop")}})
    assert key in named(old, "c-work-1/files")["inputs"]["stdin"]
    said = formats.as_json(report_of(old, new, addon("shop", {"values": {"tls": []}}, "shop")))
    assert "values.tls" in said and "/etc/a" in said and key[-40:] not in said
