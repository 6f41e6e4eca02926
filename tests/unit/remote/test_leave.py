"""The only controller of a cluster whose etcd has machines of its own."""

import contextlib
from types import SimpleNamespace

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import local_volumes
from kubewright.steps import leave
from tests.unit.remote.test_addons import tied, volume_with


def leaves(monkeypatch, connect):
    monkeypatch.setattr(leave, "_answers", lambda *_: True)
    monkeypatch.setattr(leave.kubernetes, "connect", connect)
    member = {"target": {"name": "etcd"}, "controller": False, "etcd": True}
    context = SimpleNamespace(
        login=None, workspace=SimpleNamespace(has=lambda _: True), others=lambda _: [member], kubeconfig=None
    )
    leave._leave(SimpleNamespace(target={"name": "one"}, role="control-plane", runs_etcd=False), context, 1)


def test_it_stays_while_it_has_a_local_volume(monkeypatch):
    api = volume_with(tied("matchExpressions", "kubernetes.io/hostname", "one"), "rancher.io/local-path")
    with pytest.raises(Diagnosis, match="node-holds-volumes"):
        leaves(monkeypatch, lambda *_: contextlib.nullcontext(api))
    api.held[local_volumes.VOLUMES]["items"].clear()
    leaves(monkeypatch, lambda *_: contextlib.nullcontext(api))


def test_it_can_be_replaced_when_its_api_is_broken(monkeypatch):
    asked = []

    def connect(targets, *_):
        asked.extend(targets)
        raise Diagnosis("one", "no-controller", "no controller serves the API", fix="start it")

    leaves(monkeypatch, connect)
    assert asked == [{"name": "one"}]
