"""A cluster file's `pool_stacks`, a pool's file, and the settings that go from the one to the other."""

import pytest

from kubewright.base.errors import Failure
from kubewright.catalog import selection
from kubewright.render import payloads, pool_stacks
from kubewright.spec import SpecError, from_mapping

CLUSTER = """\
local: {}
network: {nodes: 10.1.0.0/24}
pools: {control: {role: control-plane, count: 1}, gpu-old: {role: worker, count: 1}}
pool_stacks:
"""
POOL = "cluster: {}\nlocal: {}\npools: {gpu: {role: worker, count: 2}}\n"


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ("a: {}", "pool_stacks.a.addresses: is missing"),
        ("control: {addresses: [10.1.0.64/28]}", "own pools"),
        ("gpu: {addresses: [10.1.0.64/28]}", 'would own the node "c-gpu-old-1"'),
        ("a: {addresses: [10.1.0.64/28]}\n  a-b: {addresses: [10.1.0.80/28]}", 'would own the nodes of "a-b"'),
        (f"{'a' * 41}: {{addresses: [10.1.0.64/28]}}", "is too long"),
        ("a: {addresses: [10.1.0.0/28]}", "is not in the spare part"),
        ("a: {addresses: [10.244.1.0/28]}", "overlaps network.pods"),
        ("a: {addresses: [10.1.0.64/27]}\n  b: {addresses: [10.1.0.80/28]}", "overlaps 10.1.0.64/27 of a"),
        ("a: {addresses: [10.1.0.240/28]}\naddons: {load_balancer: {}}", "addons.load_balancer"),
    ],
)
def test_a_wrong_entry_is_refused(problems, entries, problem):
    [found] = problems(f"{CLUSTER}  {entries}\n")
    assert problem in found


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"{POOL}network: {{pods: 10.9.0.0/16}}", "4: network: is for the cluster's own file"),
        (f"{POOL}kubernetes: {{kubelet: {{maxPods: 9}}}}", "or set the pool's own `kubelet`"),
        (f"{POOL}rotation: {{root_ca: {{generation: 2}}}}", "rotation.root_ca: is for the cluster's"),
        (POOL.replace("worker", "control-plane"), "must be worker"),
        (POOL.replace("}}", "}, more: {role: worker, count: 1}}"), "has 2 pools"),
        (POOL.replace("count: 2", "nodes: [bastion]"), "reserved"),
        (POOL.replace("{}", "{kubeconfig_file: a, kubeconfig_env: B}", 1), "keep one"),
    ],
)
def test_a_wrong_pool_file_is_refused(problems, text, problem):
    [found] = problems(text)
    assert problem in found


def test_a_pool_file_is_checked_without_its_cluster(read):
    assert len(read(POOL.replace("count: 2", "count: 900")).nodes) == 900


def joining(published, **keys):
    file = {"cluster": {}, "local": {}, "pools": {"gpu": {"role": "worker", "count": 1}}, **keys}
    return from_mapping(file, "any", published=lambda _: published)


def test_a_pools_nodes_get_the_files_that_they_would_have_in_the_clusters_own_stack():
    control, gpu = {"role": "control-plane", "count": 1}, {"role": "worker", "count": 1}
    shared = {
        "local": {},
        "kubernetes": {
            "version": "1.34.3",
            "cluster_domain": "example.test",
            "proxy_mode": "iptables",
            "kubelet": {"maxPods": 50, "evictionHard": {"memory.available": "5%"}, "memoryThrottlingFactor": 0.8},
            "kube_proxy": {"iptables": {"minSyncPeriod": "2s"}},
            "feature_gates": {"ImageVolume": True},
        },
        "network": {"nodes": "10.1.0.0/24", "pods": "10.8.0.0/14", "dns_servers": ["192.0.2.53"]},
        "containerd": {"debug": "version = 3\n[debug]\nlevel = 'warn'\n"},
        "runtime_classes": {"here": {"pools": ["gpu"]}, "everywhere": {}, "there": {"pools": ["control"]}},
        "addons": {"load_balancer": {}, "gateway": True, "local_storage": True, "control_plane_metrics": True},
        "artifacts": {"images": ["registry.example.org/app:1"]},
    }
    whole = from_mapping({**shared, "pools": {"control": control, "gpu": gpu}}, "c")
    split = {**shared, "pools": {"control": control}, "pool_stacks": {"gpu": {"addresses": ["10.1.0.64/28"]}}}
    own = joining(pool_stacks.settings(from_mapping(split, "c"), "gpu", {}))
    assert (own.name, own.cluster_name, own.nodes) == ("c-gpu", "c", whole.nodes[1:])
    view = {"controllers": {"c-control-1": "10.1.0.10"}, "etcd_members": {}, "api_address": "", "vip": None}
    view["certificates"] = dict.fromkeys(("ca", "client-ca", "server-ca"), "PEM")
    assert payloads.of_pool(own, own.nodes[0], **view) == payloads.of_pool(whole, own.nodes[0], **view)
    assert selection.on_machine(own, own.nodes[0]) == selection.on_machine(whole, own.nodes[0])


def test_another_back_end_and_a_newer_releases_settings_are_refused():
    published = {"name": "c", "ssh": {}, "pools": {"gpu": {"role": "worker"}}}
    with pytest.raises(SpecError, match="local: is not the cluster's back end, use `ssh`"):
        joining(published)
    with pytest.raises(Failure, match="upgrade kubewright"):
        joining({**published, "network": {"new": 1}})


@pytest.mark.parametrize("more", [{"addons": {"manifests": [__file__]}}, {"trusted_cas": [__file__]}])
def test_a_cluster_cannot_name_a_file_of_the_pools_operator(more):
    with pytest.raises(Failure, match="is not a key that a cluster publishes"):
        joining({"name": "c", "local": {}, "pools": {"gpu": {"role": "worker"}}, **more})


def test_controllers_keep_pods_off_once_another_stack_may_bring_workers(read):
    [controller] = read(
        CLUSTER.replace("worker, count: 1", "worker, count: 0") + "  a: {addresses: [10.1.0.64/28]}"
    ).nodes
    assert [taint.key for taint in controller.taints] == ["node-role.kubernetes.io/control-plane"]
