import json

import pytest

from kubewright.base.errors import Failure
from kubewright.state import prior
from kubewright.state.records import ARGUMENTS, FORMAT


def step(name, **arguments):
    outputs = {"environment": {ARGUMENTS: json.dumps(arguments)}}
    return {f"urn::{name}": {"type": "command:local:Command", "outputs": outputs}}


def test_a_newer_format_is_refused_before_any_record_is_read():
    state = step("cluster/smoke-test", unheard_of=1) | step("cluster/lifecycle", format=FORMAT + 1)
    with pytest.raises(Failure, match=r"a newer release of kubewright .*; upgrade kubewright"):
        prior.read(state, "cluster")


def test_todays_format_is_read_whatever_another_cluster_has():
    state = step("cluster/lifecycle", format=FORMAT, chained=False) | step("cluster2/lifecycle", format=FORMAT + 1)
    assert prior.read(state, "cluster") == prior.PriorState(chained=False)
