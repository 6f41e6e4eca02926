"""A cluster that the stored release built is taken over by today's code."""

import pytest

from tests.support import takeover
from tests.support.yard import Yard


def test_a_local_cluster_is_taken_over_with_nothing_replaced(new_stack):
    takeover.check(new_stack("old", {"local": {}, "pools": takeover.POOLS}))


@pytest.mark.soak
def test_existing_hosts_are_taken_over_with_nothing_replaced(new_stack, tmp_path):
    with Yard(tmp_path, "old-yard", "10.214.42.0/24") as yard:
        cluster = takeover.on_hosts(yard, yard.key_file, control="control-plane", work="worker")
        takeover.check(new_stack("old-hosts", cluster))
