import dataclasses
import json

import pytest

from kubewright.base.errors import Failure
from kubewright.lifecycle.decision import Effect, Loss
from kubewright.lifecycle.settings import Setting
from kubewright.plan import preview
from kubewright.plan.report import Addon, Resources
from kubewright.spec import from_mapping
from kubewright.spec.record import recorded
from tests.unit.lifecycle.simulator import World
from tests.unit.lifecycle.states import refusals
from tests.unit.plan.previews import (
    addon,
    change,
    chart,
    decided,
    local,
    named,
    printed,
    renderer,
    report_of,
    report_on,
    resource,
    state_of,
    summary_of,
)
from tests.unit.render import samples
from tests.unit.render.samples import spec_of

CONTROLLERS, WORKERS = ["c-control-1", "c-control-2", "c-control-3"], ["c-work-1", "c-work-2"]
API, KUBELET = "kube-apiserver.service", "kubelet.service"
REGISTRY = {"registries": {"example.org": {"username": "u", "password_env": "PASSWORD"}}}


def groups(report):
    (cluster,) = report.clusters
    return cluster.nodes


def test_nothing_changes():
    report = change()
    assert (report.result, report.clusters, report.data_loss) == ("no-change", [], [])


def test_each_restart_has_its_own_setting():
    report = change(work={"kubelet": {"maxPods": 60}}, kubernetes={"api_server_flags": {"event-ttl": "2h"}}, ttl="2d")
    assert report.result == "change"
    assert [(each.names, each.effect, each.why) for each in groups(report)] == [
        (
            CONTROLLERS,
            Effect("control-plane", "changed", restarts=(API,)),
            [Setting("kubernetes.api_server_flags.event-ttl", None, "2h")],
        ),
        (WORKERS, Effect("worker", "changed", restarts=(KUBELET,)), [Setting("pools.work.kubelet.maxPods", None, 60)]),
    ]


def test_a_stack_without_a_record_gets_the_changed_lines():
    old = state_of(spec_of(work={"kubelet": {"maxPods": 55}}), record=False)
    (group,) = groups(report_of(old, spec_of(work={"kubelet": {"maxPods": 60}})))
    assert group.why == [Setting("/var/lib/kubelet/config.yaml", '"maxPods": 55', '"maxPods": 60')]


def test_nodes_that_go_are_data_loss():
    control = {"control": {"role": "control-plane", "count": 3, "replace": {"2": 1}}}
    report = change(work={"count": 1}, pools=control | {"more": {"role": "worker", "count": 1}})
    assert report.result == "destructive"
    assert report.data_loss == [Loss("etcd-member", ["c-control-2"]), Loss("disk", ["c-control-2", "c-work-2"])]
    assert [(each.names, each.effect.action, each.effect.drained, each.why[0].key) for each in groups(report)] == [
        (["c-work-2"], "removed", True, "pools.work.count"),
        (["c-control-2"], "replaced", True, "pools.control.replace.2"),
        (["c-more-1"], "created", False, "pools.more"),
    ]


def test_a_destroy_and_the_loss_of_every_member_are_named_first():
    assert summary_of(state_of(spec_of()), {}).data_loss == [
        Loss("cluster", ["c"]),
        Loss("disk", CONTROLLERS + WORKERS),
    ]
    control = {"role": "control-plane", "count": 3, "replace": dict.fromkeys("123", 1)}
    assert change(pools={"control": control}).data_loss[0] == Loss("etcd", ["c"])


def test_a_machine_that_a_killed_run_deleted_is_replaced():
    old = {urn: each for urn, each in state_of(spec_of()).items() if not urn.endswith("c-work-1/machine")}
    assert [(each.names, each.effect.action) for each in groups(report_of(old, spec_of()))] == [
        (["c-work-1"], "replaced")
    ]


@pytest.mark.parametrize(("version", "drained"), [("1.37.1", False), ("1.36.3", True)])
def test_only_a_new_minor_release_drains(version, drained):
    for group in groups(change({"kubernetes": {"version": version}})):
        assert group.effect.drained == drained and KUBELET in group.effect.restarts


def test_a_reboot_is_ordered_by_a_new_number_alone():
    (group,) = groups(change(work={"reboot": 1}))
    assert (group.names, group.effect) == (WORKERS, Effect("worker", "changed", drained=True, rebooted=True))
    assert groups(change({"work": {"reboot": 1}})) == []


def test_files_and_labels_restart_nothing():
    (group,) = groups(change(work={"files": [{"path": "/etc/motd", "content": "hi"}], "labels": {"a": "b"}}))
    assert group.effect == Effect("worker", "changed", files=("/etc/motd",), notes=("its labels or taints change",))


def test_a_certificate_that_only_up_will_know_restarts_its_users(monkeypatch):
    def certificate(request):
        return resource(
            "tls:index/locallySignedCert:LocallySignedCert", "cluster/c-control-1/apiserver", {"triggers": request}
        )

    old = state_of(spec_of()) | certificate("old")
    monkeypatch.setitem(samples.CERTIFICATES, "apiserver", "not known yet")
    report = report_of(old, spec_of(), certificate("new"))
    (group,) = groups(report)
    assert (group.effect.restarts, group.effect.may_restart) == ((API,), ())
    assert report.clusters[0].certificates.reissued == ["c-control-1/apiserver"]


def test_unknown_files_may_restart_anything():
    controllers, _ = groups(report_of(state_of(spec_of()), spec_of(ttl="2d"), staged=None))
    assert not controllers.effect.restarts and {"etcd.service", API, KUBELET} <= set(controllers.effect.may_restart)


def test_files_that_a_failed_run_staged_may_restart_anything_in_their_group():
    old, new = state_of(spec_of()), spec_of(work={"kubelet": {"maxPods": 60}})
    named(old, "c-work-1/files").update(named(state_of(new), "c-work-1/files"))
    unsure, sure = groups(report_of(old, new))
    assert (unsure.names, sure.effect.restarts) == (["c-work-1"], (KUBELET,)) and KUBELET in unsure.effect.may_restart


def test_a_new_signer_restarts_the_kubelet_and_kube_proxy(monkeypatch):
    old = state_of(spec_of())
    monkeypatch.setitem(samples.CERTIFICATES, "ca", "-----BEGIN another\n")
    controllers, workers = groups(report_of(old, spec_of()))
    assert workers.effect.restarts == ("kube-proxy.service", KUBELET)
    assert controllers.effect.restarts == ("kube-controller-manager.service", "kube-proxy.service", KUBELET)


def test_secrets_restart_their_users():
    rotated = spec_of(rotation={"encryption_key": {"generation": 2, "step": "trust"}})
    (group,) = groups(report_of(state_of(spec_of()), rotated, render=renderer(key="other")))
    assert (group.names, group.effect.restarts, group.effect.may_restart) == (CONTROLLERS, (API,), ())
    for group in groups(
        report_of(state_of(spec_of(**REGISTRY)), spec_of(**REGISTRY), render=renderer(password="other"))
    ):
        assert group.effect.restarts == ("containerd.service",)


def test_add_ons_and_the_users_own_resources():
    def rest(replicas, release, bucket):
        steps = addon("machine", {"values": {"replicas": replicas}}, "machine") | addon(release, namespace=release)
        steps |= local("cluster/addon/machine/ready", {"of": replicas}) | addon(
            "moved", {"namespace": release}, release
        )
        return steps | resource("x:index:Bucket", bucket, {"password": "hunter2"}, within="")

    spec = spec_of(addons={"charts": {"machine": chart("machine"), "new": chart("new"), "moved": chart("new")}})
    report = report_of(state_of(spec_of()) | rest(1, "old", "cluster/a"), spec, rest(2, "new", "b"))
    assert report.clusters[0].addons == [
        Addon("machine", "changed", [Setting("values.replicas", 1, 2)]),
        Addon("moved", "replaced", [Setting("namespace", "old", "new")]),
        Addon("new", "installed", []),
        Addon("old", "removed", []),
    ]
    assert report.other == [
        Resources("x:index:Bucket", "removed", ["cluster/a"]),
        Resources("x:index:Bucket", "created", ["b"]),
    ]
    assert report.data_loss == [Loss("addon", ["moved", "old"]), Loss("resource", ["cluster/a"])]
    assert groups(report) == [] and "hunter2" not in json.dumps(dataclasses.asdict(report))


def test_each_cluster_of_a_stack_is_reported_by_itself():
    def state(count):
        return state_of(spec_of(), "a") | state_of(spec_of(name="d", work={"count": count}), "a/b")

    logged = decided(state(2), spec_of(), "a"), decided(state(2), spec_of(name="d", work={"count": 3}), "a/b")
    (cluster,) = summary_of(state(2), state(3), *logged).clusters
    assert (cluster.resource, cluster.name, [each.names for each in cluster.nodes]) == ("a/b", "d", [["d-work-3"]])


def test_quota_counts_what_is_added_before_anything_is_freed():
    def cluster(**pools):
        pools = {"control": {"role": "control-plane", "flavor": "small"}, **pools}
        cloud = {"external_network": "public", "image": "debian-13", "anti_affinity": "none"}
        pools = {name: {"role": "worker", "count": 1, **pool} for name, pool in pools.items()}
        return from_mapping({"openstack": cloud, "pools": pools}, "c")

    world = World().up(cluster(work={"flavor": "small"}, gone={"flavor": "large"}))
    spec = cluster(work={"flavor": "large"}, new={"flavor": "small", "boot_volume": {"size": 40, "type": "ssd"}})
    volumes = {"gigabytes": 40, "gigabytes_ssd": 40, "volumes": 1, "volumes_ssd": 1}
    assert report_on(world, spec).clusters[0].quota == {"instances": 1, "port": 1, "cores": 4, "ram": 8192, **volumes}
    assert refusals(spec, world.prior, problems=["cannot log in"]) == ["cannot log in"]


def test_the_api_loses_its_address_with_its_floating_ip():
    def address(pool):
        kind = "openstack:networking/floatingIp:FloatingIp"
        return resource(kind, "cluster/api/floating-ip", {"triggers": pool}, {"id": pool})

    report = report_of(state_of(spec_of()) | address("old"), spec_of(), address("new"))
    assert (report.result, report.data_loss) == ("destructive", [Loss("address", ["c"])])


def test_a_refused_preview_gives_its_cause_alone():
    messages = ["error: network.pods: cannot change\n", "error: an unhandled error occurred: program exited\n"]
    said = printed({}, {}) | {"diagnostics": [{"message": each, "severity": "error"} for each in messages]}
    with pytest.raises(Failure, match=r"\Anetwork.pods: cannot change\Z"):
        preview.read(json.dumps(said), "", failed=True)
    with pytest.raises(Failure, match=r"\Ano stack selected\Z"):
        preview.read("", "error: no stack selected\n", failed=True)


def test_the_record_has_no_secret_and_no_path_of_one_operator(tmp_path):
    def record(folder, motd="hello"):
        (tmp_path / folder).mkdir()
        for name, text in {"token": f"hunter2 of {folder}", "motd": motd}.items():
            (tmp_path / folder / name).write_text(text)
        files = [
            {"path": "/etc/a", "content": "hunter2", "secret": True},
            {"path": "/etc/b", "source": str(tmp_path / folder / "token"), "secret": True},
            {"path": "/etc/motd", "source": str(tmp_path / folder / "motd")},
        ]
        bundle = {"bundle": str(tmp_path / folder / "token")}
        return json.dumps(recorded(spec_of(work={"files": files}, artifacts=bundle)))

    mine = record("mine")
    assert mine == record("yours") != record("edited", "goodbye") and "hunter2" not in mine
