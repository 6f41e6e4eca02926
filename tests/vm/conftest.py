import os

import pytest

from kubewright.backends.local.site import Site
from tests.support.stack import local_stack

os.environ["KUBEWRIGHT_OFFLINE"] = "1"


@pytest.fixture(scope="module")
def stack(request, tmp_path_factory):
    """The module's `cluster()`, built as a user builds it."""
    with local_stack(tmp_path_factory.mktemp("vm"), "vm", request.module.cluster(), deadline=3600) as stack:
        stack.kubewright("setup", "config/vm.yaml")
        stack.up()
        yield stack
        stack.destroy()
        assert Site.named("vm") is None
