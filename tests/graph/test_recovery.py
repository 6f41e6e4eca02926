"""What a destroy saves, and what a restore refuses."""

import json

import pulumi
import pytest

from kubewright.base import snapshot
from kubewright.steps.last_backup import STEPS
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ONE = {"workers": (1,), "control": {"nodes": ["1"]}}


@pytest.fixture(scope="module")
def built(operators_machine):
    return up(cluster_file("local", **ONE))


@pytest.fixture
def order(monkeypatch, built):
    def order(**changes):
        given = {"file": "a.db", "sha256": "0", "key": 1, "cluster_token": "again", "revision_bump": "1"}
        given["cluster_id"] = built.arguments("etcd-bootstrap")["cluster_id"]
        monkeypatch.setenv(snapshot.ORDER, json.dumps(given | changes))

    return order


def keys_of(run):
    """As a restore into an empty stack leaves it."""
    state = {
        urn: held for urn, held in run.state.items() if held["type"][:4] == "tls:" or urn.endswith("/etcd-bootstrap")
    }
    return type(run)(run.cluster, {}, {}, state)


def test_a_destroy_saves_before_it_deletes_anything(built):
    deleting = {name for name in built.of("Command") if built[name].get("delete")} - {"login", "update/end", STEPS[-1]}
    assert {"c-control-1/machine", "c-work-1/leave"} < deleting <= built.before(STEPS[-1])
    assert STEPS[-1] in built.before("update/end") and "update/end" in built.before("protection")
    # A half-built stack has the earlier ones.
    assert "kubernetes-ca-1" in built.before(STEPS[0]) and "site" not in built.before(STEPS[0])
    assert "rbac" in built.before(STEPS[1]) and "smoke-test" not in built.before(STEPS[1])


def test_no_up_runs_or_deletes_those_steps(built):
    throwaway = up(cluster_file("local", **ONE, ttl="1h"), after=built)
    for step in STEPS:
        assert built[step]["delete"].endswith(" last_backup") and "delete" not in throwaway[step]
        assert not {"create", "update", "triggers"} & {*built[step], *throwaway[step]}


def test_keys_from_a_backup_build_nothing_without_its_data(built, order):
    with pytest.raises(pulumi.RunError, match="run `kubewright restore` again"):
        up(cluster_file("local", **ONE), after=keys_of(built))
    order()
    assert (
        up(cluster_file("local", **ONE, protect=True), after=keys_of(built)).arguments("etcd-bootstrap")["snapshot"]
        == "0"
    )


def test_a_cluster_file_that_does_not_fit_the_backup_is_refused(order):
    rotated = {"rotation": {"root_ca": {"generation": 2}}}
    keys = keys_of(up(cluster_file("local", **ONE, **rotated)))
    order(key=2)
    with pytest.raises(pulumi.RunError) as refusal:
        up(cluster_file("local", **ONE, network={"services": "10.99.0.0/16"}), after=keys)
    keys = [line.partition(":")[0] for line in str(refusal.value).splitlines()]
    assert sorted(keys) == ["network.services", "rotation.encryption_key", "rotation.root_ca"]


def test_a_restore_leaves_the_programs_other_clusters_alone(built, order):
    plain = up(cluster_file("local", **ONE), after=built)
    order(cluster_id="0" * 16)
    assert up(cluster_file("local", **ONE), after=built).inputs == plain.inputs
