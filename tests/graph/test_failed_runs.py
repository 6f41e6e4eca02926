"""The run after one that failed halfway."""

from dataclasses import replace

from kubewright.base.workspace import Workspace
from kubewright.state import prior
from kubewright.steps import observe_nodes
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

AFTER_BOOTSTRAP = ("/etcd", "/control-plane", "/join", "rbac", "dns", "smoke-test", "settings")
AFTER_CONTACT = (*AFTER_BOOTSTRAP, "/leave", "etcd-bootstrap", "upgrade-snapshot", "/files", "/keys")
FIVE = {"nodes": list("12345")}


def without(run, lost):
    return replace(run, state={urn: each for urn, each in run.state.items() if not lost(urn)})


def test_controllers_that_were_only_contacted_are_still_endpoints():
    failed = without(up(cluster_file("local")), lambda urn: urn.endswith(AFTER_CONTACT))
    up(cluster_file("local"), after=failed)
    endpoints = Workspace(prior.read(failed.state, "cluster").cluster_id).endpoints()
    assert [each["target"]["name"] for each in endpoints] == [f"c-control-{key}" for key in "123"]


def test_members_that_are_added_after_a_failed_bootstrap_take_turns():
    failed = without(up(cluster_file("local")), lambda urn: urn.endswith(AFTER_BOOTSTRAP))
    run = up(cluster_file("local", control=FIVE), after=failed)
    assert {f"c-control-{key}/etcd" for key in "1234"} <= run.before("c-control-5/etcd")


def test_members_that_never_joined_are_replaced_before_those_that_run(monkeypatch):
    monkeypatch.setattr(observe_nodes, "joined", lambda *_: set())
    grown = up(cluster_file("local", control=FIVE), after=up(cluster_file("local")))
    failed = without(grown, lambda urn: ("-control-4/" in urn or "-control-5/" in urn) and "/machine" not in urn)
    run = up(cluster_file("local", control=FIVE | {"replace": dict.fromkeys("12345", 1)}), after=failed)
    assert "c-control-5/join" in run.before("c-control-1/machine")
