"""A cluster file that names no release of Kubernetes."""

from dataclasses import replace

import pytest

from kubewright.spec.values import NEWEST
from kubewright.state import prior
from kubewright.state.export import SAVED_WITH_KEYS
from tests.graph.mocks import up
from tests.graph.samples import cluster_file


def version_of(run):
    return run.arguments("c-work-1/join")["version"]


def test_a_new_stack_starts_on_the_newest():
    assert version_of(up(cluster_file("local"), pin=False)) == NEWEST


@pytest.mark.parametrize("version", ["1.33.4", "1.34.3"])
def test_a_stack_keeps_the_release_that_it_runs(version):
    first = up(cluster_file("local", kubernetes={"version": version}))
    second = up(cluster_file("local"), first, pin=False)
    assert version_of(second) == version and second.inputs == first.inputs


def test_a_run_that_changed_no_node_does_not_decide_it():
    first = up(cluster_file("local", kubernetes={"version": "1.33.4"}))
    lifecycle = "urn::cluster/lifecycle"
    begun = up(cluster_file("local", kubernetes={"version": "1.34.3"}), first).state[lifecycle]
    assert (
        version_of(up(cluster_file("local"), replace(first, state=first.state | {lifecycle: begun}), pin=False))
        == "1.33.4"
    )


def test_the_saved_keys_tell_the_release_of_a_cluster_that_is_built_again():
    state = up(cluster_file("local", kubernetes={"version": "1.33.4"})).state

    def with_only(*names):
        return prior.read({urn: it for urn, it in state.items() if urn.partition("/")[2] in names}, "cluster")

    assert with_only("identity", *SAVED_WITH_KEYS).version() == "1.33.4"
    assert with_only("identity", "etcd-bootstrap").version() == "1.34.3"
    assert with_only("identity").version() is None
