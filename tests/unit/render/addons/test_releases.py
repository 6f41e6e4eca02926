from typing import get_args

import pytest

from kubewright.render.addons import builtin
from kubewright.spec import from_mapping
from kubewright.spec.model import BuiltinChart
from kubewright.spec.values import NEWEST_MINOR, OLDEST_MINOR
from tests.unit.render.addons.samples import CLUSTER_ID, release_of, spec_of


def names(spec):
    return [release.name for release in builtin.releases(spec, CLUSTER_ID)]


def test_only_metrics_server_is_on_by_default():
    assert names(spec_of("builtin")) == ["metrics-server"]
    assert names(spec_of("none", addons={"metrics_server": False})) == []


@pytest.mark.parametrize("name", get_args(BuiltinChart))
def test_each_key_gives_its_chart(name):
    release = release_of(name, spec_of(name))
    assert release.chart.name == builtin.CHARTS[name].name
    assert release.before_nodes == (name in ("flannel", "cilium", "calico", "cloud-controller"))


@pytest.mark.parametrize("name", get_args(BuiltinChart))
def test_another_worker_changes_no_release(name):
    assert release_of(name, spec_of(name, workers=1)) == release_of(name, spec_of(name, workers=2))


@pytest.mark.parametrize("name", sorted(set(get_args(BuiltinChart)) - {"flannel"}))
def test_a_new_root_changes_the_release(name):
    rotated = spec_of(name, rotation={"root_ca": {"generation": 2, "step": "trust"}})
    assert release_of(name, rotated).values != release_of(name, spec_of(name)).values


def test_values_merge_by_key_and_lists_replace():
    own = {"readinessProbe": {"periodSeconds": 7}, "tolerations": [], "replicas": 2}
    values = release_of("metrics-server", spec_of("builtin", addons={"values": {"metrics-server": own}})).values
    assert (values["readinessProbe"]["periodSeconds"], values["readinessProbe"]["initialDelaySeconds"]) == (7, 0)
    assert (values["tolerations"], values["replicas"]) == ([], 2)


@pytest.mark.parametrize("minor", range(OLDEST_MINOR, NEWEST_MINOR + 1))
@pytest.mark.parametrize("name", ["cloud-controller", "cinder-csi"])
def test_cloud_images_go_by_the_minor_version(name, minor):
    release = release_of(name, spec_of(name, kubernetes={"version": f"1.{minor}.0"}))
    assert f":v1.{min(minor, 36)}." in release.chart.images[0]


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ({"address": "192.0.2.1", "internal_address": "10.1.0.1"}, "10.1.0.1"),
        ({"address": "192.0.2.1"}, "192.0.2.1"),
        ({"address": "one.example.org"}, None),
    ],
)
def test_flannel_on_hosts_takes_the_link_to_a_controller(host, address):
    pools = {"control": {"role": "control-plane", "hosts": {"a": host}}}
    spec = from_mapping({"ssh": {}, "network": {"plugin": "flannel"}, "pools": pools}, "c")
    flags = [flag for flag in release_of("flannel", spec).values["flannel"]["args"] if flag.startswith("--iface")]
    assert flags == ([f"--iface={address}", f"--iface-can-reach={address}"] if address else [])
