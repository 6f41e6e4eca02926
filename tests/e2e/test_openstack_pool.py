"""A pool's stack in the lab, with a bastion and a key of its own, on its cluster's network."""

import pytest

from tests.support import checks
from tests.support.pools import pool_stack
from tests.support.project import cluster, holdings


@pytest.mark.soak
def test_a_pool_joins_and_leaves_only_what_is_the_clusters(lab_stack, member):
    keys = cluster({"control": {"role": "control-plane", "count": 1}}, access="bastion", api_endpoint="vip")
    stack = lab_stack(keys | {"pool_stacks": {"a": {}}}, name="hub")
    stack.up()
    before, flavor = holdings(member), keys["pools"]["control"]["flavor"]
    cloud = {key: keys["openstack"][key] for key in ("cloud", "external_network", "image")}
    own = {"count": 2, "flavor": flavor}
    pool = pool_stack(lambda name, keys: lab_stack(keys, name=name), stack, "a", own, openstack=cloud)
    pool.up()
    checks.service_answers(stack, server="hub-a-1", client="hub-control-1")
    for each in (pool, stack):
        each.pulumi("preview", "--expect-no-changes")
    assert "[pool-stack-in-use]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    pool.destroy()
    assert holdings(member) == before and checks.all_ready(stack)
    stack.destroy()
    assert holdings(member) == []
