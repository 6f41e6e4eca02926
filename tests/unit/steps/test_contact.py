"""What a contact tags in the cloud."""

import contextlib
from types import SimpleNamespace

import pytest

from kubewright.backends.openstack import connection, owned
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
