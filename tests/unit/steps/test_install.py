"""Which programs a node is sent."""

from kubewright.catalog import versions
from kubewright.catalog.versions import Artifact
from kubewright.steps.install import obtainable


def test_todays_artifacts_are_sent_as_they_are():
    artifacts = versions.for_node("1.34.3", "control-plane", True)
    assert obtainable({each.name: each.version for each in artifacts}) == list(artifacts)


def test_todays_code_never_gets_an_earlier_releases_name():
    recorded = {"agent": "earlier", "probe-image": "earlier", "etcd": "3.5.0"}
    assert obtainable(recorded) == [versions.artifact("agent", ""), Artifact("etcd", "3.5.0")]
