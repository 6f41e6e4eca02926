from ipaddress import IPv4Network
from types import SimpleNamespace
from typing import get_args

import pytest

from kubewright.lifecycle.decision import Machines
from kubewright.render.addons import builtin
from kubewright.spec import from_mapping
from kubewright.spec.addon_keys import BuiltinChart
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


def flannel_link(spec, machines):
    arguments = release_of("flannel", spec, machines.node_link(spec)).values["flannel"]["args"]
    return [flag for flag in arguments if flag.startswith("--iface")]


def test_flannel_on_hosts_takes_the_link_to_a_controller_that_is_given_by_name():
    pools = {"control": {"role": "control-plane", "hosts": {"a": "one.example.org"}}}
    spec = from_mapping({"ssh": {}, "network": {"plugin": "flannel"}, "pools": pools}, "c")
    machines = Machines(frozenset(), {"c-control-a": "10.1.0.1"})
    assert flannel_link(spec, machines) == ["--iface=10.1.0.1", "--iface-can-reach=10.1.0.1"]


def test_flannel_takes_the_link_to_an_existing_subnet():
    spec = spec_of("flannel", openstack={"external_network": "public", "image": "debian-13", "subnet": "theirs"})
    cloud = SimpleNamespace(site=SimpleNamespace(cidr=IPv4Network("172.30.8.0/22")))
    assert spec.network.nodes is None
    assert flannel_link(spec, Machines(frozenset(), cloud=cloud)) == ["--iface-can-reach=172.30.8.0"]
