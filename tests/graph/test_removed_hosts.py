"""What the graph makes of existing hosts that go."""

import json

import pytest

from kubewright.state.records import ExistingHost
from kubewright.steps import existing_host
from kubewright.steps.context import Context
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
RECORD = "removed-hosts"


def hosts(workers, **more):
    file = cluster_file("ssh", workers=workers)
    file["pools"]["control"]["hosts"] = {"1": file["pools"]["control"]["hosts"]["1"]}
    file["pools"]["work"] |= more
    return file


def names(run, key):
    return [host["target"]["name"] for host in run.arguments(RECORD).get(key, ())]


def unanswered(run):
    """As if none of the hosts that the run removed had answered."""
    output = {"not_cleaned": run.arguments(RECORD)["leaving"]}
    run.state[f"urn::cluster/{RECORD}"]["outputs"]["stdout"] = json.dumps(output)
    return run


@pytest.fixture(scope="module")
def first(operators_machine):
    return up(hosts((1, 2)))


def test_a_destroy_checks_the_state_first_and_drops_the_keys_last(first):
    for node in ("c-control-1", "c-work-1"):
        assert {RECORD, "root-ca-1", "kubernetes-ca-1", "etcd-ca-1", "encryption-1"} <= first.before(f"{node}/machine")
        assert f"{node}/machine" in first.before("state-check")


def test_a_host_that_answered_costs_no_later_run_anything(first):
    shrunk = up(hosts((1,)), after=first)
    assert names(shrunk, "leaving") == ["c-work-2"] and not names(shrunk, "retried")
    assert up(hosts((1,)), after=shrunk).inputs[RECORD] == shrunk.inputs[RECORD]


def test_a_host_that_did_not_answer_is_retried_by_its_own_disk_id(first):
    replaced = unanswered(up(hosts((1,), hosts={"1": hosts((3,))["pools"]["work"]["hosts"]["3"]}), after=first))
    again = up(hosts((1,), hosts={"1": hosts((3,))["pools"]["work"]["hosts"]["3"]}), after=replaced)
    assert again.inputs[RECORD] != replaced.inputs[RECORD] and not names(again, "leaving")
    retried = {host["target"]["host"]: host["disk_id"] for host in again.arguments(RECORD)["retried"]}
    disk_ids = first.arguments("state-check")["disk_ids"]
    assert retried == {"192.0.2.21": disk_ids["c-work-1"], "192.0.2.22": disk_ids["c-work-2"]}


def test_a_move_that_fails_at_first_contact_forgets_neither_host(first):
    moved = hosts((1, 2))
    moved["pools"]["work"]["hosts"]["2"] = hosts((3,))["pools"]["work"]["hosts"]["3"]
    stopped = unanswered(up(moved, after=first))
    stopped.state["urn::cluster/c-work-2/contact"] = first.state["urn::cluster/c-work-2/contact"]
    again = up(moved, after=stopped)
    assert names(again, "retried") == ["c-work-2"] and not names(again, "leaving")


def test_a_removal_that_was_taken_back_leaves_no_order_to_clean(first):
    machine = ExistingHost(**first.arguments("c-work-2/machine"))
    context = Context(machine.cluster_id)
    existing_host.announce(context, {"c-work-2": existing_host.Announcement(machine.target)})
    assert context.workspace.has("removals/c-work-2")
    up(hosts((1, 2)), after=first)
    assert not context.workspace.has("removals/c-work-2")


def test_a_host_that_is_a_node_again_or_has_yet_to_leave_is_not_retried(first):
    stopped = unanswered(up(hosts((1,)), after=first))
    stopped.state = first.state | stopped.state  # The run failed before its deletes.
    assert not names(up(hosts((1, 2)), after=stopped), "retried")
    again = up(hosts((1,)), after=stopped)
    assert names(again, "leaving") == ["c-work-2"] and not names(again, "retried")
