import logging

import pulumi
import pulumi.runtime.resource
import pulumi.runtime.rpc_manager
import pytest
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from kubewright.components import overhead
from tests.graph.mocks import Providers


@pytest.mark.parametrize("asked", ["", "1"])
def test_the_sdks_debug_lines_go_only_when_asked_for_and_a_programs_own_always(asked, monkeypatch, caplog):
    for module in (pulumi.runtime.resource, pulumi.runtime.rpc_manager):
        monkeypatch.setattr(module, "log", pulumi.log)
    monkeypatch.setenv("KUBEWRIGHT_SDK_DEBUG", asked)
    pulumi.runtime.set_mocks(Providers({}), project="shop", stack="dev", logger=logging.getLogger("engine"))
    caplog.set_level(logging.DEBUG, "engine")

    overhead.trim()
    pulumi.ComponentResource("shop:index:Till", "till")
    pulumi.log.debug("my own line")
    _sync_await(wait_for_rpcs())

    assert "my own line" in caplog.text
    assert ("name=till" in caplog.text) == ("beginning rpc" in caplog.text) == bool(asked)
