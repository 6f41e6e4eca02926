"""A stack keeps the source of its binaries until the cluster file changes it."""

from unittest import mock

import pytest

from kubewright.artifacts import origin, store
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from tests.graph.mocks import up
from tests.graph.samples import cluster_file


def on_a_machine_that_reaches(reachable, after=None, **artifacts):
    with mock.patch.object(origin, "_reachable", return_value=reachable):
        return up(cluster_file("local", workers=(1,), controllers=(1,), artifacts=artifacts), after)


def sources_of(run):
    return Sources.from_json(run.arguments("pool/work/setup")["binaries"]["sources"])


@pytest.mark.parametrize(("first", "second"), [("offline", "upstream"), ("upstream", "offline")])
def test_another_machine_changes_nothing_and_the_file_gives_the_new_build_its_own_folder(first, second):
    made = on_a_machine_that_reaches(first)
    assert sources_of(made).source == first and "/kubelet-1.34.3/kubelet" in made["pool/work/files"]["stdin"]
    assert on_a_machine_that_reaches(second, made).inputs == made.inputs
    assert on_a_machine_that_reaches(second, made, source=first).inputs == made.inputs
    changed = on_a_machine_that_reaches(first, made, source=second)
    assert f"/kubelet-1.34.3-{second}/kubelet" in changed["pool/work/files"]["stdin"]
    assert on_a_machine_that_reaches(first, changed).inputs == changed.inputs


def test_a_step_takes_no_other_source_than_the_stacks(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path))
    monkeypatch.setenv("KUBEWRIGHT_OFFLINE", "1")
    with pytest.raises(Failure, match="The stack has upstream's binaries"):
        store.fetch(versions.artifact("etcd", ""), "amd64", Sources(source="upstream"))
