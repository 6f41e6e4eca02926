"""What a good file comes to."""

from dataclasses import FrozenInstanceError
from ipaddress import IPv4Network

import pytest

from kubewright.spec import SpecError, from_mapping

CONTROL = {"role": "control-plane", "count": 1}
CLOUD = {"external_network": "public", "image": "debian-13"}


def local(**pools):
    return from_mapping({"local": {}, "pools": pools}, "prod")


def test_nodes_are_named_by_key_and_not_by_position():
    spec = local(workers={"role": "worker", "nodes": ["b10", "b2", "A"]}, control={**CONTROL, "count": 3})
    assert [node.name for node in spec.nodes] == [
        *("prod-control-1", "prod-control-2", "prod-control-3"),
        *("prod-workers-a", "prod-workers-b2", "prod-workers-b10"),
    ]


def test_a_count_is_the_keys_from_one():
    assert local(c={**CONTROL, "count": 3}).nodes == local(c={"role": "control-plane", "nodes": [3, 1, 2]}).nodes


def test_etcd_runs_on_controllers_unless_it_has_a_pool():
    assert [node.name for node in local(c=CONTROL).etcd_members] == ["prod-c-1"]
    apart = local(c={**CONTROL, "count": 2}, e={"role": "etcd", "count": 3})
    assert [node.name for node in apart.etcd_members] == ["prod-e-1", "prod-e-2", "prod-e-3"]


@pytest.mark.parametrize(("workers", "schedulable", "tainted"), [(1, False, True), (1, True, False), (0, False, False)])
def test_controllers_are_tainted_unless_schedulable_or_alone(workers, schedulable, tainted):
    spec = local(c={**CONTROL, "schedulable": schedulable}, w={"role": "worker", "count": workers})
    assert [taint.key for taint in spec.controllers[0].taints] == ["node-role.kubernetes.io/control-plane"] * tainted


def test_labels_taints_and_counters_reach_the_nodes():
    pool = {"role": "worker", "count": 2, "labels": {"a/b": "c"}, "taints": ["gpu=yes:NoExecute"], "replace": {2: 7}}
    _, first, second = local(c=CONTROL, w=pool).nodes
    assert first.labels == {"a/b": "c", "kubewright.io/pool": "w", "node-role.kubernetes.io/worker": ""}
    assert [(taint.key, taint.value, taint.effect) for taint in first.taints] == [("gpu", "yes", "NoExecute")]
    assert (first.generation, second.generation) == (0, 7)


def test_hosts_can_be_replaced():
    pool = {"role": "control-plane", "hosts": {"a": "192.0.2.1"}, "replace": {"a": 1}}
    assert from_mapping({"ssh": {}, "pools": {"c": pool}}, "prod").nodes[0].generation == 1


def test_a_pool_with_its_own_image_inherits_nothing_of_the_clusters():
    pools = {"c": {**CONTROL, "flavor": "s"}, "w": {"role": "worker", "count": 1, "flavor": "s", "image": "flatcar"}}
    spec = from_mapping({"openstack": {**CLOUD, "login_user": "debian"}, "pools": pools}, "prod")
    assert [(pool.image, pool.login_user) for pool in spec.pools.values()] == [
        ("debian-13", "debian"),
        ("flatcar", None),
    ]


def test_the_default_node_range_depends_on_the_back_end():
    pools = {"c": {**CONTROL, "flavor": "s"}}
    assert from_mapping({"openstack": CLOUD, "pools": pools}, "prod").network.nodes == IPv4Network("10.0.0.0/24")
    assert from_mapping({"openstack": {**CLOUD, "subnet": "ours"}, "pools": pools}, "prod").network.nodes is None
    assert local(c=CONTROL).network.nodes.subnet_of(IPv4Network("10.213.0.0/16"))


def test_the_spec_is_frozen():
    with pytest.raises(FrozenInstanceError):
        local(c=CONTROL).name = "other"


def test_paths_start_at_the_cluster_file(read):
    (read.folder / "motd").write_text("hello")
    spec = read("local: {}\npools: {c: {role: control-plane, count: 1, files: [{path: /etc/motd, source: motd}]}}")
    assert spec.pools["c"].files[0].source == read.folder / "motd"


def test_python_values_get_the_same_checks_without_lines():
    with pytest.raises(SpecError, match=r"^<mapping>: pools\.c\.count: etcd would have 2 members"):
        local(c={**CONTROL, "count": 2})
    with pytest.raises(SpecError, match="base is lost"):
        local(c={**CONTROL, "files": [{"path": "/a", "content": "", "mode": 0o644}]})
