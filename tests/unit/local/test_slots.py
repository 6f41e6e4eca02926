"""Only so many local nodes start at once."""

import contextlib
import json

import pytest

from kubewright.backends.local import site, slots


class WaitedError(Exception):
    pass


@pytest.fixture(autouse=True)
def two_cores(tmp_path, monkeypatch):
    def wait(_):
        raise WaitedError

    (tmp_path / "c").mkdir()
    (tmp_path / "c/site.json").write_text(json.dumps({"owner": "ours", "network": "10.0.0.0/24", "internet": False}))
    monkeypatch.setattr(site, "SITES", tmp_path)
    monkeypatch.setattr(slots.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr("time.sleep", wait)


def start_at_once(cluster_id, most):
    """How many got a slot before one had to wait."""
    started = 0
    with contextlib.ExitStack() as held, contextlib.suppress(WaitedError):
        for _ in range(most):
            held.enter_context(slots.slot_to_start(cluster_id))
            started += 1
    return started


def test_the_ninth_node_on_two_cores_waits():
    assert start_at_once("ours", 50) == 8


def test_a_failed_start_frees_its_slot():
    with pytest.raises(BlockingIOError), slots.slot_to_start("ours"):
        raise BlockingIOError
    assert start_at_once("ours", 50) == 8


def test_nodes_of_another_back_end_never_wait():
    assert start_at_once("theirs", 50) == 50
