"""When a DaemonSet counts as rolled out though a node is dead."""

import pytest

from kubewright.base import deadline
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes, rollout
from tests.support.fake_api import FakeApi, node

NODES = [node("a"), node("b"), node("sick", Ready="False"), node("dead", Ready="Unknown")]
CRASHING = {"name": "c", "ready": False, "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}


def pod(on, ready=True, generation="2", containers=(), **more):
    metadata = {"name": on, "uid": on, "namespace": "n", "ownerReferences": [{"uid": "d", "name": "d"}], **more}
    return {
        "kind": "Pod",
        "metadata": metadata | {"labels": {"pod-template-generation": generation}},
        "spec": {"nodeName": on},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": containers},
    }


def rollout_of(pods, desired=3, available=2, misscheduled=0, strategy="RollingUpdate"):
    notes = {"deprecated.daemonset.template.generation": "2"}
    counts = {"desiredNumberScheduled": desired, "numberAvailable": available, "numberMisscheduled": misscheduled}
    daemon_set = {
        "kind": "DaemonSet",
        "metadata": {"name": "d", "uid": "d", "namespace": "n", "generation": 2, "annotations": notes},
        "spec": {"selector": {}, "updateStrategy": {"type": strategy}},
        "status": {"observedGeneration": 2, **counts},
    }
    held = {nodes.node_path(each["metadata"]["name"]): each for each in NODES} | {"/api/v1/nodes": NODES}
    return rollout.Rollout(FakeApi(held | {"/api/v1/namespaces/n/pods": pods}), "addon", lambda: [daemon_set])


@pytest.mark.parametrize(
    ("pods", "status", "done"),
    [
        ([pod("a"), pod("b"), pod("dead", False)], {}, True),
        ([pod("a"), pod("b"), pod("dead", False, "1", deletionTimestamp="now")], {}, True),
        ([pod("a"), pod("b", True, "1"), pod("dead", False)], {"strategy": "OnDelete"}, True),
        ([pod("a"), pod("b", True, "1"), pod("dead", False)], {}, False),
        ([pod("a"), pod("b"), pod("sick", False)], {}, False),
        ([pod("a"), pod("b", False), pod("dead", False)], {}, False),
        ([pod("a"), pod("dead", False)], {}, False),
        ([pod("a"), pod("b"), pod("dead", False)], {"available": 1}, False),
        ([pod("a"), pod("dead", False)], {"desired": 2, "available": 1, "misscheduled": 1}, False),
    ],
    ids=[
        "a new pod on the dead node",
        "an old one that never ends",
        "old pods that are meant to stay",
        "the roll stalls on a live node",
        "a node that is only not Ready",
        "a live node's pod is not ready",
        "a live node has no pod yet",
        "minReadySeconds have not passed",
        "the dead node was never counted",
    ],
)
def test_only_dead_nodes_are_excused(pods, status, done):
    if done:
        assert rollout_of(pods, **status).wait(0) is None
    else:
        with pytest.raises(Diagnosis, match=r"\[addon-not-ready\]"):
            rollout_of(pods, **status).wait(0)


def test_the_last_status_of_a_dead_nodes_pod_is_no_crash(monkeypatch):
    monkeypatch.setattr(rollout, "GRACE_SECONDS", 0)
    rollout_of([]).check([pod("dead", containers=[CRASHING])])
    with pytest.raises(Diagnosis, match=r"\[addon-crashes\]"):
        rollout_of([]).check([pod("a", containers=[CRASHING])])


@pytest.mark.parametrize(
    ("ready_at", "gives_up_at"),
    [(lambda now: 0, 100), (lambda now: min(now // 40, 5), 250), (lambda now: 1 if now // 50 % 2 else 0, 100)],
    ids=["stuck", "one more pod is ready every 40 s, until five are", "a pod is ready on and off"],
)
def test_the_wait_lasts_while_pods_get_on(monkeypatch, ready_at, gives_up_at):
    now, pods = [0], []

    def sleep(_):
        now[0] += 1
        pods[:] = [pod(str(number), number < ready_at(now[0])) for number in range(9)]

    monkeypatch.setattr(deadline.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(deadline.time, "sleep", sleep)
    with pytest.raises(Diagnosis, match=r"\[addon-not-ready\]"):
        rollout_of(pods, desired=9, available=0).wait(100)
    assert now[0] == pytest.approx(gives_up_at, abs=5)
