"""What `plan` and `doctor` say of a live cluster's NetworkPolicies."""

import contextlib
import hashlib
import json
from types import SimpleNamespace

import pytest

from kubewright.base.errors import Failure
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Observed
from kubewright.live import policies
from kubewright.plan import live
from kubewright.plan.preview import Change, Preview
from kubewright.plan.summary import summarise
from kubewright.remote.api import path_of
from kubewright.render import network_policy
from kubewright.state import prior
from kubewright.state.export import CLUSTER
from kubewright.state.records import ARGUMENTS
from tests.unit.render import samples

HELD = {
    network_policy.POLICIES: {"items": [{"metadata": {"namespace": "shop", "name": "db", "uid": "u", "generation": 2}}]}
}
STEP = "command:local:Command"
SMOKE_TEST = f"urn:pulumi:c::project::{CLUSTER}${STEP}::cluster/smoke-test"


def prior_with(policy):
    """An earlier release recorded a boolean."""
    record = dict.fromkeys(("cluster_id", "name", "cluster_token", "of", "image", "domain", "endpoint", "ca"), "c")
    record |= {"rotation": {}, "etcd": [], "nodes": [], "controllers": [], "policy": policy}
    outputs = {"environment": {ARGUMENTS: json.dumps(record)}}
    return prior.read({SMOKE_TEST: {"type": STEP, "outputs": outputs}}, "cluster")


def planned(monkeypatch, was, connect):
    state = prior_with(was)
    monkeypatch.setattr(live.Export, "in_clear", lambda _: SimpleNamespace(prior=lambda _: state))
    monkeypatch.setattr(live.StoredCluster, "api", lambda *_, **__: connect())
    changes = [
        Change(f"urn:pulumi:c::project::{CLUSTER}::cluster", "same", {}, {}),
        Change(SMOKE_TEST, "update", {}, {"custom": True}),
    ]
    preview = Preview(changes, [], {"cluster": decide(samples.spec_of(), state, Observed()).effects})
    report = summarise(preview)
    live.add_to(report, preview, None)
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
    return {policies.COMPILED: {"data": {"policies": hashlib.sha256(versions).hexdigest()}}}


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
    monkeypatch.setattr(policies, "COMPILE_SECONDS", 0)
    cluster = SimpleNamespace(name="c", prior=prior_with(recorded))
    found = [str(each) for each in policies.problems(cluster, objects)]
    assert [cause in each and "shop/db" in each for each in found] == ([True] if cause else [])
