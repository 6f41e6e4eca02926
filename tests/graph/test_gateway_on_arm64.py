"""The offline source has no Traefik for arm64, and `init` switches the gateway on."""

from unittest import mock

import pulumi
import pytest

from kubewright.artifacts import store
from kubewright.base.errors import Failure
from kubewright.components import Cluster
from kubewright.scaffold import answers, flags
from kubewright.spec import from_mapping
from tests.graph.programs import run

SAID = r"addons.gateway: the offline source has Traefik for amd64 only, .* arm64. Set `addons.gateway: false`, or"


@pytest.fixture
def written(monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_OFFLINE", "1")
    monkeypatch.setattr(store, "this_arch", lambda: "arm64")
    return answers.cluster("local", flags.Answers(controllers="1", workers=0))


def test_nothing_is_fetched_first(written):
    with mock.patch.object(store, "fetch") as fetch, pytest.raises(Failure, match=SAID):
        store.prefetch(from_mapping(written, "c"))
    fetch.assert_not_called()


def test_the_preview_refuses_it_and_takes_the_fixes(written):
    with pytest.raises(pulumi.RunError, match=SAID):
        run(lambda: Cluster("c", written), preview=True)
    for fix in ({"addons": {"gateway": False}}, {"artifacts": {"source": "upstream"}}):
        assert "c/c-control-1/join" in run(lambda: Cluster("c", written | fix), preview=True).requests  # noqa: B023
