"""The prediction of restarts. The agent's restarts_test.go runs the same cases."""

import json
from pathlib import Path

import pytest

from kubewright.lifecycle import restarts
from kubewright.render.files import Payload
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.records import Activation
from tests.unit.lifecycle import states

CASES = json.loads((Path(__file__).parents[2] / "fixtures/restarts.json").read_text())
GROUP = "control-plane"


def staged(files):
    return {"files": Payload({"groups": {GROUP: {"files": files, "salt": ""}}, "host": {"access": {}}})}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_it_predicts_what_the_agent_restarts(case):
    old = staged(case["from"])
    state = NodeState(staged={"files": old["files"].text})
    state.activations[GROUP] = Activation(GROUP, states.digests(old, GROUP, 0))
    found = restarts.of_node(PriorState(), state, [GROUP], staged(case["to"]))
    assert (sorted(found.certain), found.possible) == (case["restarts"], set())
