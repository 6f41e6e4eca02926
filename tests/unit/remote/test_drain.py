"""What ends a drain, or any other work in the API, at once."""

import contextlib
import json

import pytest

from kubewright.base import deadline
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import budgets, manifests, nodes
from tests.support.fake_api import FakeApi, node

WEB = {"matchLabels": {"app": "web"}}
FULL = "etcdserver: mvcc: database space exceeded"


def with_budgets(selector, namespace="a", phase="Running", **metadata):
    """One budget selects the node's pod. The second has that selector."""
    pod = {
        "metadata": {"namespace": "a", "name": "p", "labels": {"app": "web"}, **metadata},
        "status": {"phase": phase},
    }
    listed = [
        {"metadata": {"namespace": "a", "name": "first"}, "spec": {"selector": WEB}},
        {"metadata": {"namespace": namespace, "name": "second"}, "spec": {"selector": selector}},
    ]
    held = {nodes.node_path("w"): node("w"), "/api/v1/pods?fieldSelector=spec.nodeName%3Dw": [pod]}
    return held | {budgets.BUDGETS: listed}


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, **({"values": values} if values else {})}]}


@pytest.mark.parametrize(
    "selector",
    [
        WEB,
        {},
        term("app", "In", "db", "web"),
        term("x", "NotIn", "y"),
        term("app", "Exists"),
        term("x", "DoesNotExist"),
    ],
)
def test_a_pod_with_two_budgets_stops_the_drain_before_it_changes_anything(selector):
    api = FakeApi(with_budgets(selector))
    with pytest.raises(Diagnosis, match=r"the pod a/p has the budgets first, second \[budgets-overlap\]"):
        nodes.drain(api, "w", 60)
    assert api.methods == {"GET"} and not api.commands


@pytest.mark.parametrize(
    "held",
    [
        with_budgets(None),
        with_budgets({"matchLabels": {"app": "web", "x": "y"}}),
        with_budgets(WEB | term("app", "NotIn", "web")),
        with_budgets(term("x", "In", "web")),
        with_budgets(term("app", "DoesNotExist")),
        with_budgets(WEB, namespace="b"),
        *(with_budgets(WEB, phase=phase) for phase in ("Pending", "Succeeded", "Failed")),
        with_budgets(WEB, deletionTimestamp="now"),
        with_budgets(WEB, annotations={"kubernetes.io/config.mirror": "x"}),
        with_budgets(WEB, ownerReferences=[{"kind": "DaemonSet", "controller": True}]),
    ],
)
def test_a_second_budget_that_no_eviction_meets_does_not(held):
    api = FakeApi(held)
    nodes.drain(api, "w", 60)
    assert "drain" in api.commands[0]


@pytest.mark.parametrize(
    ("leaving_each_turn", "kubectl_takes", "turns", "drained"),
    [([1] * 6, 31, 6, True), ([5, 0, 0], 31, 2, False), ([1, 1, 1, 0, 0], 31, 4, False), ([1] * 6, 1, 1, False)],
    ids=["a slow node", "a pod that stays", "one that stays after others left", "an error that is no timeout"],
)
def test_a_drain_goes_on_while_pods_leave(monkeypatch, leaving_each_turn, kubectl_takes, turns, drained):
    now, pods, ran = [0], [{}] * 6, []
    api = FakeApi({nodes.node_path("w"): node("w"), "/api/v1/pods?fieldSelector=spec.nodeName%3Dw": pods})

    def kubectl(*arguments, waits):
        del pods[: leaving_each_turn[len(ran)]]
        ran.append(arguments[-1])
        now[0] += kubectl_takes
        return int(bool(pods)), ""

    monkeypatch.setattr(deadline.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(api, "kubectl", kubectl)
    with contextlib.nullcontext() if drained else pytest.raises(Diagnosis, match=r"\[drain-blocked\]"):
        nodes.drain(api, "w", 60)
    assert ran == ["--timeout=30s"] * turns


def test_with_one_budget_no_pod_is_listed():
    api = FakeApi({budgets.BUDGETS: with_budgets(WEB)[budgets.BUDGETS][:1]})
    budgets.refuse_overlaps(api, "w")
    assert api.asked == [("GET", budgets.BUDGETS)]


def test_a_full_etcd_is_named_after_one_request():
    api = FakeApi({"/api/v1/nodes/w": (500, json.dumps({"message": FULL}))})
    with pytest.raises(Diagnosis, match=r"(?s)\[etcd-full\].*run `kubewright defrag`, or raise `etcd.quota_mib`"):
        api.patch("/api/v1/nodes/w", {})
    assert len(api.asked) == 1


@pytest.mark.parametrize(
    "work",
    [
        lambda api: nodes.drain(api, "w", 60),
        lambda api: manifests.apply(api, "c", [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}}]),
    ],
    ids=["drain", "apply"],
)
def test_a_full_etcd_is_named_after_one_kubectl(work):
    api = FakeApi(with_budgets(None), kubectl=(1, "", f"Error from server: {FULL}"))
    with pytest.raises(Diagnosis, match=r"\[etcd-full\]"):
        work(api)
    assert len(api.commands) == 1


def test_an_answer_that_only_quotes_etcd_is_passed_on():
    api = FakeApi({"/api/v1/events": [{"message": FULL}]}, kubectl=(0, FULL, ""))
    assert api.get("/api/v1/events")["items"] and api.kubectl("get", "events") == (0, FULL)
