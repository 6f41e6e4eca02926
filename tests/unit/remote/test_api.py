"""A request that gets no answer in time is sent again only to an API server that is ready."""

import contextlib
from types import SimpleNamespace

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api


@pytest.mark.parametrize(
    ("statuses", "readyz", "tries", "fails"),
    [([0, 0, 200], 200, 3, False), ([0, 200], 500, 1, True), ([504, 200], 200, 1, True), ([0] * 99, 200, 10, True)],
)
def test_a_busy_api_server_is_asked_again(monkeypatch, statuses, readyz, tries, fails):
    asked = []

    def ask(question):
        if question["path"] == "/readyz":
            return {"status": readyz, "body": ""}
        asked.append(question)
        return {"status": statuses[len(asked) - 1], "body": ""}

    monkeypatch.setattr("time.monotonic", lambda: 21 * len(asked))
    with pytest.raises(Diagnosis) if fails else contextlib.nullcontext():
        Api(SimpleNamespace(name="c"), SimpleNamespace(ask=ask)).get("/api")
    assert len(asked) == tries
