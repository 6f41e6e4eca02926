"""examples/own-program on Pulumi's mocks, with a made-up cloud."""

import json
import runpy
from dataclasses import replace
from unittest import mock

import pulumi

from kubewright.state.cloud import Entry
from tests.graph import programs
from tests.graph.mocks import in_clear
from tests.support.stack import CHECKOUT


def example():
    settings = {"flavor": "small", "image": "debian-13", "externalNetworkId": "public", "teams": '["web", "data"]'}
    settings["licence"] = "the licence's text"
    pulumi.runtime.set_all_config({f"shop:{key}": value for key, value in settings.items()})
    return runpy.run_path(str(CHECKOUT / "examples/own-program/__main__.py"))["cluster"]


def test_the_programs_own_step_waits_for_the_cluster_and_its_secrets_stay_secret():
    with mock.patch.object(programs, "GROUP", Entry("monitored", "monitored")):
        survey = programs.cloud_with(replace(programs.SUBNET, id="shop"))
        run = programs.run(example, survey=survey, project="shop")
    assert {"smoke-test", "shop-c-data-2/join", "signing-key", "monitored"} <= run.before("signing-secret")
    assert "client-key-data" in run["signing-secret"]["environment"]["CLUSTER"]
    clear = json.dumps(in_clear(run.inputs))
    assert "client-key-data" not in clear and "licence's text" not in clear
    assert "licence's text" in run["shop-c-web-1/keys"]["stdin"]
