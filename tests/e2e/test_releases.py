"""A cluster that the stored release built is taken over by today's code."""

import json

import pytest

from tests.support import takeover
from tests.support.addons import claim, planned, write_chart
from tests.support.yard import Yard


def test_a_local_cluster_is_taken_over_with_nothing_replaced(new_stack):
    takeover.check(new_stack("old", {"local": {}, "pools": takeover.POOLS}))


@pytest.mark.soak
def test_existing_hosts_are_taken_over_with_nothing_replaced(new_stack, tmp_path):
    with Yard(tmp_path, "old-yard", "10.214.42.0/24") as yard:
        cluster = takeover.on_hosts(yard, yard.key_file, control="control-plane", work="worker")
        stack = new_stack("old-hosts", cluster | {"addons": {"charts": {"depot": {"path": "depot"}}}})
        write_chart(stack.folder / "config/depot", json.dumps(claim("stock")))

        def plan_names_what_goes_with_the_chart():
            with stack.for_a_moment() as edited:
                del edited["addons"]["charts"]
                _, plan = planned(stack)
            assert {"kind": "object", "names": ["PersistentVolumeClaim depot/stock"]} in plan["data_loss"]

        takeover.check(stack, then=plan_names_what_goes_with_the_chart)
