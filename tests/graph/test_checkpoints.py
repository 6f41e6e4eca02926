"""Settings that the kubelet cannot take with its checkpoints come behind a drain."""

from dataclasses import replace

import pytest

from kubewright.base.workspace import Workspace
from kubewright.lifecycle.instructions import Instructions
from kubewright.state import prior
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

STATIC = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
CPUS = {name: ["cpu_manager_state"] for name in ("c-work-1", "c-work-2")}


def with_kubelet(settings, after=None, **more):
    wanted = cluster_file("local")
    wanted["pools"]["work"]["kubelet"] = settings
    run = up(wanted, after=after, **more)
    instructions = Workspace(prior.read(run.state, "cluster").cluster_id).read("instructions", Instructions)
    assert instructions.upgrades.keys() == instructions.checkpoints.keys()
    return run, instructions.checkpoints


@pytest.mark.parametrize(
    ("before", "after", "reset"),
    [
        ({}, STATIC, CPUS),
        (STATIC, {}, CPUS),
        (STATIC, STATIC | {"reservedSystemCPUs": "1"}, CPUS),
        (STATIC, STATIC | {"maxPods": 50}, {}),
        ({}, {"reservedSystemCPUs": "0", "cpuManagerPolicy": "none"}, {}),
    ],
)
def test_only_settings_that_a_checkpoint_depends_on_reset_it(before, after, reset):
    first, none = with_kubelet(before)
    assert none == {} and with_kubelet(after, first)[1] == reset


def test_after_a_failed_run_they_are_reset_whichever_way_the_file_goes():
    first, _ = with_kubelet({})
    tried, _ = with_kubelet(STATIC, first)
    failed = replace(
        tried, state=tried.state | {urn: each for urn, each in first.state.items() if urn.endswith("/join")}
    )
    assert with_kubelet(STATIC, failed)[1] == with_kubelet({}, failed)[1] == CPUS
