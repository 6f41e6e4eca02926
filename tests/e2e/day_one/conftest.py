import pytest

from kubewright.backends.local.site import Site
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    assert Site.named("day") is None, "an earlier run left /var/lib/kubewright-local/day"
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "count": 1}}
    cluster = {"local": {}, "pools": pools, "addons": {"control_plane_metrics": True}}
    try:
        stack = Stack(tmp_path_factory.mktemp("day"), "day", cluster)
        stack.up()
        stack.first_logins = {node: stack.logins(node) for node in stack.nodes("worker")}  # Before any test logs in.
        yield stack
    finally:
        if site := Site.named("day"):
            site.down()
