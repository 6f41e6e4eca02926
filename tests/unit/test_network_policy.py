"""What `plan` and `doctor` say of NetworkPolicies, and which units each network and back end gets."""

import contextlib
import hashlib
import json
from types import SimpleNamespace

import pytest

from kubewright.base.errors import Failure
from kubewright.live import policies as live
from kubewright.plan import policies
from kubewright.plan.preview import Preview
from kubewright.plan.summary import summarise
from kubewright.remote.api import path_of
from kubewright.render import firewall, network_policy, units
from kubewright.spec import from_mapping
from tests.unit.plan import previews
from tests.unit.render import samples

HELD = {
    network_policy.POLICIES: {"items": [{"metadata": {"namespace": "shop", "name": "db", "uid": "u", "generation": 2}}]}
}


def planned(monkeypatch, was, connect):
    monkeypatch.setattr(policies, "LiveCluster", lambda *_: SimpleNamespace(api=connect))
    state = previews.state_of(samples.spec_of())
    old, new = (
        state | previews.local("cluster/proof", {"policy": each, "of": of}) for of, each in enumerate((was, "required"))
    )
    preview = Preview.of(previews.printed(old, new))
    report = summarise(preview)
    policies.add_to(report, preview, None)
    return [step for step in report.clusters[0].steps if "NetworkPolic" in step], report.warnings


def unreachable():
    raise Failure("c: no controller serves the API")


def test_plan_lists_the_policies_that_start_to_apply(monkeypatch):
    said = planned(monkeypatch, False, lambda: contextlib.nullcontext(HELD))
    assert said == (["these NetworkPolicies start to apply: shop/db"], [])


def test_plan_says_so_when_it_cannot_list_them(monkeypatch):
    steps, [warning] = planned(monkeypatch, False, unreachable)
    assert steps == ["every NetworkPolicy starts to apply"] and "no controller serves the API" in warning


@pytest.mark.parametrize("was", [True, "required"])
def test_plan_asks_nothing_of_a_cluster_that_enforces_them(monkeypatch, was):
    assert planned(monkeypatch, was, unreachable) == ([], [])


def compiled(versions):
    return {live.COMPILED: {"data": {"policies": hashlib.sha256(versions).hexdigest()}}}


@pytest.mark.parametrize(
    ("recorded", "objects", "cause"),
    [
        (False, HELD, "the release that built"),
        (False, {network_policy.POLICIES: {"items": []}}, None),
        ("probed", HELD | {path_of(network_policy.refusal()[-1]): {"kind": "any"}}, "has not been seen to enforce"),
        ("probed", HELD, None),
        ("required", HELD | compiled(b"u/1"), "has not been compiled"),
        ("required", HELD | compiled(b"u/2"), None),
    ],
)
def test_doctor_fails_on_policies_that_are_not_enforced(monkeypatch, recorded, objects, cause):
    monkeypatch.setattr(live, "COMPILE_SECONDS", 0)
    cluster = SimpleNamespace(name="c", memory=SimpleNamespace(arguments=lambda _: {"policy": recorded}))
    found = [str(each) for each in live.problems(cluster, objects)]
    assert [cause in each and "shop/db" in each for each in found] == ([True] if cause else [])


def groups(spec, name):
    return {group: part["files"] for group, part in json.loads(samples.public(spec, name).text)["groups"].items()}


@pytest.mark.parametrize(
    ("plugin", "built_in"), [("builtin", True), ("flannel", True), ("cilium", False), ("none", False)]
)
def test_the_agent_enforces_on_the_networks_that_do_not_even_if_the_add_on_is_off(plugin, built_in):
    spec = samples.spec_of(network={"nodes": "10.0.0.0/24", "plugin": plugin}, addons={"network_policy": False})
    staged = groups(spec, samples.CONTROLLER)
    assert (f"{units.FOLDER}/{network_policy.COMPILER}" in staged["control-plane"]) == built_in
    assert (f"{units.FOLDER}/{network_policy.ENFORCER}" in staged["node"]) == built_in


def on_hosts(workers):
    def pool(role, first, count):
        return {"role": role, "hosts": {str(key): f"10.0.0.{first + key}" for key in range(1, count + 1)}}

    pools = {"control": pool("control-plane", 10, 1), "db": pool("etcd", 20, 1), "work": pool("worker", 100, workers)}
    return from_mapping({"ssh": {}, "pools": pools, "addons": {"control_plane_metrics": True}}, "c")


@pytest.mark.parametrize(
    ("name", "group", "tcp"),
    [
        ("c-db-1", "etcd", "2381"),
        (samples.CONTROLLER, "control-plane", "10257,10259,10249,10250,10256"),
        (samples.WORKER, "node", "10249,10250,10256"),
    ],
)
def test_every_ssh_host_has_a_firewall_that_names_no_worker(name, group, tcp):
    assert f"{units.FOLDER}/{firewall.UNIT}" in groups(on_hosts(1), name)[group]
    assert samples.flags_of(firewall.files(samples.view_of(on_hosts(1), name)), firewall.UNIT)["tcp"] == tcp
    assert groups(on_hosts(1), name) == groups(on_hosts(2), name)
