"""Changes that a running cluster cannot take."""

from dataclasses import replace

import msgspec
import pytest

from kubewright.catalog.versions import VERSIONS
from kubewright.lifecycle import guards
from kubewright.spec import from_mapping
from kubewright.state import migrations
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.records import Activation, EtcdBootstrap
from tests.unit.lifecycle.simulator import built
from tests.unit.lifecycle.states import refusals

THREE = ["c-control-1", "c-control-2", "c-control-3"]


def spec_of(count=3, version="1.34.3", pools=None, **sections):
    pools = pools or {"control": {"role": "control-plane", "count": count}}
    return from_mapping({"local": {}, "kubernetes": {"version": version}, "pools": pools, **sections}, "c")


def running(group, versions):
    """A state with a controller for each version."""
    machines = {name: NodeState(it.machine_id, it.local) for name, it in built(spec_of()).nodes.items()}
    nodes = {
        name: replace(machines[name], activations={group: Activation(group, {"round": "0"}, it)})
        for name, it in zip(THREE, versions, strict=False)
    }
    return PriorState(nodes=nodes)


def pools_of(count=3, replaced=(), name="control"):
    pools = {name: {"role": "control-plane", "count": count}, "work": {"role": "worker", "count": 1}}
    for node in replaced:
        _, pool, key = node.split("-")
        pools[pool].setdefault("replace", {})[key] = 1
    return pools


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"name": "d"}, "name"),
        ({"network": {"pods": "10.32.0.0/16"}}, "network.pods"),
        ({"network": {"plugin": "cilium"}}, "network.plugin"),
        ({"network": {"services": "10.32.0.0/16"}}, "network.services"),
        ({"network": {"nodes": "10.32.0.0/24"}}, "network.nodes"),
        ({"kubernetes": {"cluster_domain": "k8s.internal"}}, "kubernetes.cluster_domain"),
    ],
)
def test_what_was_set_at_the_etcd_bootstrap_stays(change, key):
    changed, before = spec_of(**change), guards.immutable_settings(spec_of())
    assert refusals(changed, built(spec_of()))[0].startswith(f"{key}: cannot change from {before[key]} to")
    assert not refusals(changed, PriorState())


def test_other_settings_may_change():
    assert not refusals(spec_of(5, "1.35.0", network={"dns_servers": ["192.0.2.53"]}), built(spec_of()))


def test_a_node_keeps_its_role_and_etcd_its_place():
    def said(role, runs_etcd, name=THREE[0]):
        prior = built(spec_of())
        first = prior.nodes[THREE[0]]
        prior.nodes[name] = replace(first, leave=msgspec.structs.replace(first.leave, role=role, runs_etcd=runs_etcd))
        return "".join(refusals(spec_of(), prior))

    assert "c-control-1 is a worker node" in said("worker", False)
    assert "would start running etcd" in said("control-plane", False)
    assert not said("control-plane", True) + said("worker", False, "c-gone-1")


@pytest.mark.parametrize(
    ("versions", "wanted", "refusal"),
    [
        ((), "1.36.0", None),
        (("1.33.4",), "1.34.3", None),
        (("1.34.3",), "1.34.1", None),
        (("1.33.4", "1.34.3"), "1.34.3", None),
        (("1.32.3",), "1.34.3", "upgrade to 1.33 first"),
        (("1.34.3", "1.33.4"), "1.35.0", "upgrade to 1.34 first"),
        (("1.34.3", "1.33.4"), "1.33.4", "runs 1.34.3, and cannot go back"),
    ],
)
def test_versions_go_forward_one_minor_at_a_time(versions, wanted, refusal):
    kubelets = built(spec_of(pools=pools_of(1))).nodes.values()
    joined = {
        f"c-work-{key}": NodeState(join=msgspec.structs.replace(node.join, version=version))
        for key, (node, version) in enumerate(zip(kubelets, versions, strict=False))
    }
    for prior in (PriorState(nodes=joined), running("control-plane", versions)):
        assert [refusal in each for each in refusals(spec_of(version=wanted), prior)] == ([True] if refusal else [])


@pytest.mark.parametrize(
    ("count", "members", "replaced", "version", "refusal"),
    [
        (3, [], [], "1.34.3", None),
        (3, THREE, THREE, "1.34.3", None),
        (1, THREE, [], "1.34.3", None),
        (3, THREE, ["c-work-1"], "1.33.4", None),
        (3, ["c-old-1"], [], "1.34.3", "every etcd member would go at once"),
        (1, THREE[:1], THREE[:1], "1.34.3", "only copy of etcd"),
        (3, THREE, THREE[2:], "1.33.4", None),
        (3, THREE, THREE[1:], "1.33.4", "two runs"),
    ],
)
def test_no_change_loses_etcd(count, members, replaced, version, refusal):
    prior = (
        built(spec_of(version=version, pools=pools_of(len(members), name=members[0].split("-")[1])))
        if members
        else PriorState()
    )
    found = refusals(spec_of(pools=pools_of(count, replaced)), prior)
    assert [refusal in each for each in found] == ([True] if refusal else [])


@pytest.mark.parametrize(
    ("versions", "refused"),
    [
        ((), 0),
        (("3.6.14",), 0),
        (("3.6.20",), 0),
        (("3.5.21", "3.6.14"), 0),
        (("3.7.0",), 1),
        (("3.4.30", "3.5.21"), 1),
        (("4.6.0",), 1),
    ],
)
def test_etcd_goes_forward_one_minor_at_a_time(monkeypatch, versions, refused):
    monkeypatch.setitem(VERSIONS, "etcd", "3.6.14")
    assert [each.startswith("etcd: ") for each in refusals(spec_of(), running("etcd", versions))] == [True] * refused


def test_a_stack_that_recorded_no_network_plugin_has_the_builtin_one():
    prior = built(spec_of())
    settings = {key: value for key, value in prior.bootstrap.settings.items() if key != "network.plugin"}
    released = {"owner": "us", "founders": {}, "token": "us", "settings": settings}
    prior.bootstrap = msgspec.convert(migrations.record(released), EtcdBootstrap)
    assert not refusals(spec_of(), prior)
    [reason] = refusals(spec_of(network={"plugin": "calico"}), prior)
    assert "from builtin to calico" in reason


@pytest.mark.parametrize(
    ("members", "forced", "refused"),
    [(1, 0, False), (1, 1, True), (3, 1, False), (3, 2, True), (5, 2, False), (5, 3, True)],
)
def test_only_a_forced_replacement_that_costs_quorum_is_refused(members, forced, refused):
    spec = spec_of(members)
    found = refusals(spec, built(spec), forced=[node.name for node in spec.nodes[:forced]])
    assert [each.startswith("--replace: ") for each in found] == [True] * refused


def test_a_machine_with_no_leave_goes_only_if_it_never_joined():
    prior = built(spec_of(pools=pools_of()))
    prior.nodes["c-work-1"].leave = None
    assert not refusals(spec_of(), prior, joined=THREE)
    [reason] = refusals(spec_of(), prior, joined=[*THREE, "c-work-1"])
    assert "c-work-1" in reason and "it joined the cluster after this state was written" in reason
