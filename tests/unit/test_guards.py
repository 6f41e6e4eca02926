"""Changes that a running cluster cannot take."""

import pytest

from kubewright.lifecycle import guards
from kubewright.spec import from_mapping

THREE = ["c-control-1", "c-control-2", "c-control-3"]


def spec_of(count=3, version="1.34.3", pools=None, **sections):
    pools = pools or {"control": {"role": "control-plane", "count": count}}
    return from_mapping({"local": {}, "kubernetes": {"version": version}, "pools": pools, **sections}, "c")


def running(*versions):
    return {f"node-{index}/join": {"version": version} for index, version in enumerate(versions)}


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
def test_what_was_set_at_the_founding_stays(change, key):
    changed, founded = spec_of(**change), guards.lasting_settings(spec_of())
    assert next(guards.setting_changes(changed, founded)).startswith(f"{key}: cannot change from {founded[key]} to")
    assert not list(guards.setting_changes(changed, {}))


def test_other_settings_may_change():
    later = spec_of(5, "1.35.0", network={"dns_servers": ["192.0.2.53"]})
    assert not list(guards.setting_changes(later, guards.lasting_settings(spec_of())))


def test_a_node_keeps_its_role_and_etcd_its_place():
    def refusals(role, runs_etcd, name=THREE[0]):
        return "".join(guards.role_changes(spec_of(), {name: {"role": role, "runs_etcd": runs_etcd}}))

    assert "c-control-1 is a worker node" in refusals("worker", False)
    assert "would start running etcd" in refusals("control-plane", False)
    assert not refusals("control-plane", True) + refusals("worker", False, "c-gone-1")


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
    found = list(guards.version_skew(spec_of(version=wanted), running(*versions)))
    assert [refusal in each for each in found] == ([True] if refusal else [])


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
    found = list(guards.quorum_loss(spec_of(count), members, replaced, running(version)))
    assert [refusal in each for each in found] == ([True] if refusal else [])


@pytest.mark.parametrize(
    ("running", "refused"),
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
def test_etcd_goes_forward_one_minor_at_a_time(running, refused):
    assert len(list(guards.etcd_skew("3.6.14", running))) == refused


def test_a_stack_that_recorded_no_network_plugin_has_the_builtin_one():
    founded = {key: value for key, value in guards.lasting_settings(spec_of()).items() if key != "network.plugin"}
    assert not list(guards.setting_changes(spec_of(), founded))
    [reason] = guards.setting_changes(spec_of(network={"plugin": "calico"}), founded)
    assert "from builtin to calico" in reason


@pytest.mark.parametrize(
    ("members", "forced", "refused"),
    [(1, 0, False), (1, 1, True), (3, 1, False), (3, 2, True), (5, 2, False), (5, 3, True)],
)
def test_only_a_forced_replacement_that_costs_quorum_is_refused(members, forced, refused):
    names = [f"member-{index}" for index in range(members)]
    assert bool(list(guards.forced_loss(names, names[:forced]))) is refused
