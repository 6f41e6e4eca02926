import os

import pytest

from kubewright.backends.local.site import Site
from tests.support.stack import Stack

os.environ["KUBEWRIGHT_OFFLINE"] = "1"


@pytest.fixture(scope="module")
def stack(request, tmp_path_factory):
    """The module's `CLUSTER`, built as a user builds it."""
    assert Site.named("vm") is None, "an earlier run left /var/lib/kubewright-local/vm"
    try:
        stack = Stack(tmp_path_factory.mktemp("vm"), "vm", request.module.CLUSTER, deadline=3600)
        stack.kubewright("setup", "config/vm.yaml")
        stack.up()
        yield stack
        stack.destroy()
        assert Site.named("vm") is None
    finally:
        if site := Site.named("vm"):
            site.down()
