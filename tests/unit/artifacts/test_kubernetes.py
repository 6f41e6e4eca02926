"""Kubernetes from its Go module. Nothing is built here."""

import contextlib

import pytest

from kubewright.artifacts import conda, kubernetes, offline
from kubewright.base.errors import Failure
from kubewright.catalog import versions

UPSTREAM = """module k8s.io/kubernetes

go 1.26.0

godebug default=go1.26

require (
\tk8s.io/api v0.0.0
\tk8s.io/klog/v2 v2.140.0
)

replace (
\tk8s.io/api => ./staging/src/k8s.io/api
)
"""


def test_sibling_modules_are_the_published_ones_of_that_release():
    assert kubernetes.requiring("1.37.2", UPSTREAM).splitlines()[1:] == [
        "go 1.26.0",
        "godebug default=go1.26",
        "require k8s.io/kubernetes v1.37.2",
        "replace k8s.io/api => k8s.io/api v0.37.2",
    ]


@pytest.mark.parametrize(("error", "builds"), [(conda.Missing, True), (Failure, False)])
def test_only_a_release_that_conda_forge_lacks_is_built(monkeypatch, tmp_path, error, builds):
    def environment(*_, **__):
        raise error("no")

    built = []
    monkeypatch.setattr(conda, "environment", environment)
    monkeypatch.setattr(kubernetes, "build", lambda *what: built.append(what))
    with contextlib.nullcontext() if builds else pytest.raises(Failure):
        offline.build(versions.artifact("kubelet", "1.37.2"), "arm64", tmp_path)
    assert built == [("k8s.io/kubernetes/cmd/kubelet", "1.37.2", "arm64", tmp_path / "kubelet")] * builds
