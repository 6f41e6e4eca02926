"""The network is blamed only by a client that had a server to ask."""

from types import SimpleNamespace

import pytest

from kubewright.render import smoke_test as rendered
from kubewright.steps import smoke_test

OBJECTS = rendered.objects("t", "image", "cluster.local", "worker", "controller")
PATIENCE = 22


@pytest.mark.parametrize(
    ("server_starts", "network_works", "status", "clients"),
    [
        (1, True, 0, 1),
        (1, False, rendered.NO_CONNECTION, 1),
        (40, True, 0, 2),
        (40, False, rendered.NO_CONNECTION, 2),
        (10_000, True, rendered.NO_CONNECTION, 1),
    ],
)
def test_a_client_that_outran_its_server_runs_again(monkeypatch, server_starts, network_works, status, clients):
    now, started = 0, []

    def sleep(seconds):
        nonlocal now
        now += seconds

    def get(path):
        if path.endswith("-server"):
            return {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        if path.endswith("%3Dt-service"):
            return {"items": [{"endpoints": [{"conditions": {"ready": True}}] if now > server_starts else None}]}
        fetched = network_works and now > server_starts
        ended = (
            {"exitCode": 0 if fetched else rendered.NO_CONNECTION} if fetched or now > started[-1] + PATIENCE else None
        )
        return {"status": {"phase": "Running", "containerStatuses": [{"state": {"terminated": ended}}]}}

    monkeypatch.setattr("time.monotonic", lambda: now)
    monkeypatch.setattr("time.sleep", sleep)
    api = SimpleNamespace(get=get, apply=lambda it: it is OBJECTS[-1] and started.append(now), delete=lambda *_: None)
    assert (smoke_test._exit_status(api, OBJECTS), len(started)) == (status, clients)


@pytest.mark.parametrize(("published", "code"), [(True, "pod-network"), (False, "pod-not-running")])
def test_the_network_is_not_blamed_for_a_service_without_an_endpoint(published, code):
    slices = [{"endpoints": [{"conditions": {"ready": True}}]}] if published else []
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    api = SimpleNamespace(
        get=lambda path: {"status": ready, "items": slices if "endpointslices" in path else []},
        request=lambda *_: (404, ""),
    )
    said = str(smoke_test._diagnosis(api, "kubewright-system", "t", rendered.NO_CONNECTION, "worker", "controller"))
    assert code in said and ("controller manager" in said) != published and ("firewall" in said) == published
