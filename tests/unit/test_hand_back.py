"""What a hand-back refuses before it changes a host. `make test-adopt` has the rest."""

from unittest import mock

import pytest

from kubewright.base.errors import Failure
from kubewright.live import hand_back
from kubewright.state.adoption import AdoptedHost, Import

#: By name, whether it is a controller and whether it runs etcd.
HOSTS = {"control": (True, False), "member": (False, True), "worker": (False, False)}


@pytest.mark.parametrize(("replaced", "needed"), [("control", "controllers"), ("member", "etcd members")])
def test_a_cluster_does_not_go_back_to_hosts_that_it_has_lost(monkeypatch, replaced, needed):
    hosts = {name: AdoptedHost({"name": name}, "192.0.2.1", name, *runs) for name, runs in HOSTS.items()}
    export, shell = mock.Mock(), mock.MagicMock()
    monkeypatch.setattr(hand_back, "Export", export)
    monkeypatch.setattr(hand_back, "Shell", shell)
    connected = shell().__enter__().connect()
    connected.run().returncode, connected.agent.return_value = 0, {"address": "192.0.2.1", "groups": ["etcd"]}
    prior = export.in_clear().prior()
    prior.imported, prior.nodes = Import("id", "prod", hosts, {}, {}), dict.fromkeys(HOSTS, mock.Mock())
    prior.machine_ids = {name: name for name in HOSTS} | {"worker": "new"}
    hand_back.HandBack(None, None, ())
    prior.machine_ids[replaced] = "new"
    with pytest.raises(Failure, match=f"none of the {needed} left"):
        hand_back.HandBack(None, None, ())
