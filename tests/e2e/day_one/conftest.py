import pytest

from tests.support.stack import local_stack


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "count": 1}}
    cluster = {"local": {}, "pools": pools, "addons": {"control_plane_metrics": True}}
    with local_stack(tmp_path_factory.mktemp("day"), "day", cluster) as stack:
        stack.up()
        stack.first_logins = {node: stack.logins(node) for node in stack.nodes("worker")}  # Before any test logs in.
        yield stack
