"""Kubelet settings that would cost a node its pods are refused."""

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.allocatable import refuse_evictions
from tests.support.fake_api import FakeApi

#: With 1,000 MiB left to pods after the default threshold.
CAPACITY = {"cpu": "2", "memory": "1100Mi"}
HALF = {"kubeReserved": {"cpu": "600m", "memory": "400Mi"}, "systemReserved": {"cpu": "0.4", "memory": "100Mi"}}


def asks(**requests):
    return {"resources": {"requests": requests}}


def sidecar(**requests):
    return asks(**requests) | {"restartPolicy": "Always"}


def pod(*containers, phase="Running", **spec):
    return {"spec": {"containers": list(containers), **spec}, "status": {"phase": phase}}


def refusal(kubelet, *pods, using=0, capacity=CAPACITY):
    usage = [{"name": "kubelet", "memory": {"workingSetBytes": 1 << 40}}]
    usage.append({"name": "pods", "memory": {"workingSetBytes": using << 20}})
    summary = (503, "") if using < 0 else {"node": {"systemContainers": usage}}
    api = FakeApi({"/api/v1/pods": list(pods), "/api/v1/nodes/n/proxy/stats/summary": summary})
    status = {"capacity": capacity, "allocatable": {"cpu": "2", "memory": "1000Mi"}}
    try:
        refuse_evictions(api, {"metadata": {"name": "n"}, "status": status}, kubelet)
    except Diagnosis as found:
        assert found.code == "pods-would-not-fit"
        return found.seen
    return None


@pytest.mark.parametrize(
    ("fits", "too_much"),
    [
        (pod(asks(memory="250Mi"), asks(memory="250Mi")), pod(asks(memory="251Mi"), asks(memory="250Mi"))),
        (pod(asks(cpu="1")), pod(asks(cpu="1001m"))),
        (pod(asks(cpu="1"), initContainers=[asks(cpu="1")]), pod({}, initContainers=[asks(cpu="1.1")])),
        (
            pod({}, initContainers=[asks(cpu="1"), sidecar(cpu="1")]),
            pod(asks(cpu="1"), initContainers=[sidecar(cpu="1")]),
        ),
        (pod({}, initContainers=[sidecar(cpu="1")]), pod({}, initContainers=[sidecar(cpu="1"), asks(cpu="1")])),
        (pod(asks(cpu="1"), **asks(cpu="1")), pod({}, **asks(cpu="2"))),
        (pod(asks(cpu="2"), phase="Succeeded"), pod(asks(cpu="1"), overhead={"cpu": "1m"})),
    ],
)
def test_requests_count_as_the_kubelet_counts_them(fits, too_much):
    assert refusal(HALF, fits) is None
    assert "its pods request" in refusal(HALF, too_much)


def test_memory_in_use_counts_too_if_the_kubelet_tells_it():
    assert refusal(HALF, using=500) is None and refusal(HALF, using=-1) is None
    assert "use 501Mi of memory, and its new kubelet settings leave them 500Mi" in refusal(HALF, using=501)


@pytest.mark.parametrize(
    ("kubelet", "more", "left"),
    [
        ({"evictionHard": {"memory.available": "50%"}}, {}, 550),
        ({"evictionHard": {"memory.available": "300Mi"}}, {}, 800),
        (HALF | {"evictionHard": {"memory.available": "100%"}}, {}, 600),
        (HALF | {"evictionHard": {"nodefs.available": "1Gi"}}, {}, 600),
        (HALF | {"evictionHard": {"nodefs.available": "1Gi"}, "mergeDefaultEvictionSettings": True}, {}, 500),
        (HALF, {"hugepages-2Mi": "100Mi"}, 400),
    ],
)
def test_thresholds_and_huge_pages_are_not_left_to_pods(kubelet, more, left):
    assert f"leave them {left}Mi" in refusal(kubelet, using=999, capacity=CAPACITY | more)


def test_settings_that_take_nothing_away_are_never_refused():
    assert refusal({}, pod(asks(cpu="64", memory="1Ti")), using=5000) is None
