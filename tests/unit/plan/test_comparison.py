"""The end-to-end tests' comparison of a plan with the nodes fails when it should."""

import dataclasses

import pytest

from tests.support.plans import Sight, compare
from tests.unit.plan.previews import change

KUBELET, PROXY = "kubelet.service", "kube-proxy.service"


def seen(machine="disk", boot="boot", kubelet=("old", 0), proxy=("old", 0), certificate="old"):
    sights = {"c-work-1": Sight(machine, boot, {KUBELET: kubelet, PROXY: proxy}, {}), "c-work-2": None}
    return sights, {"c-work-1": ["id"], "c-work-2": ["id"]}, {"admin": certificate}


@pytest.fixture(scope="module")
def report():
    return dataclasses.asdict(change(work={"kubelet": {"maxPods": 60}}))


def test_it_accepts_what_was_planned_beside_a_dead_node_and_a_crash(report):
    compare(report, seen(), seen(kubelet=("new", 0), proxy=("new", 1)))


@pytest.mark.parametrize(
    "surprise",
    [{"kubelet": ("old", 0)}, {"proxy": ("new", 0)}, {"boot": "new"}, {"machine": "new"}, {"certificate": "new"}],
)
def test_it_refuses_anything_else(report, surprise):
    with pytest.raises(AssertionError):
        compare(report, seen(), seen(**{"kubelet": ("new", 0), **surprise}))
