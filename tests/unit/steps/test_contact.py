"""What a contact tags in the cloud, and waits for on the server."""

import contextlib
from types import SimpleNamespace

import pytest

from kubewright.backends.openstack import connection, owned
from kubewright.base.diagnosis import Diagnosis
from kubewright.steps import contact


@pytest.mark.parametrize(
    ("before", "expected"),
    [((), [("server", True), ("ip", False)]), (("server",), [("ip", False)]), (("server", "ip"), [])],
)
def test_each_thing_is_tagged_once(monkeypatch, before, expected):
    tagged = []
    monkeypatch.setattr(connection, "connect_to_project", contextlib.nullcontext)
    monkeypatch.setattr(owned, "tag_as_used", lambda _, thing, is_server: tagged.append((thing, is_server)))
    contact._tag(SimpleNamespace(tag=("server", "ip"), server_id="server"), SimpleNamespace(project="ours"), before)
    assert tagged == expected


def test_an_address_that_a_further_link_never_takes_is_named(monkeypatch):
    monkeypatch.setattr(contact, "DHCP_SECONDS", 0)
    shell = SimpleNamespace(name="a", script=lambda _: [("addresses", "10.0.0.5 10.8.0.7 ")])
    contact._await_addresses(shell, ("10.8.0.7",))
    with pytest.raises(Diagnosis, match=r"did not take 10\.9\.0\.7"):
        contact._await_addresses(shell, ("10.8.0.7", "10.9.0.7"))
