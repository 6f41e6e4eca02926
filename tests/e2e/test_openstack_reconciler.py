"""`kubewright reconcile` in the lab."""

import math

import pytest

from tests.support import reconciler
from tests.support.project import cluster, holdings
from tests.support.reconciler import HEAL, QUICK, Service
from tests.support.stack import eventually
from tests.support.traffic import Traffic

DELETED, IN_ERROR = "mend-workers-1", "mend-workers-2"


@pytest.mark.soak
def test_a_deleted_server_and_one_in_error_come_back(lab, lab_stack, member):
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "count": 2, **HEAL}}
    stack = lab_stack(cluster(pools, access="bastion", api_endpoint="vip") | {"kubernetes": QUICK}, name="mend")
    stack.up()
    before = {each.name: each.id for each in member.compute.servers()}
    with Traffic(stack, node_ports=False).running(service_gap=math.inf):
        with Service(stack) as service:
            member.compute.delete_server(before[DELETED], force=True)
            service.says(f"replace {DELETED}: succeeded", 600)
        member.compute.stop_server(before[IN_ERROR])
        eventually(lambda: member.compute.get_server(before[IN_ERROR]).status == "SHUTOFF")
        lab.connect("lab-admin").compute.reset_server_state(before[IN_ERROR], "error")
        with Service(stack) as service:
            service.says(f"restart {IN_ERROR}: started, as its server is in ERROR")
            service.says(f"restart {IN_ERROR}: succeeded", 600)
    after = {each.name: each for each in member.compute.servers()}
    assert {each.status for each in after.values()} == {"ACTIVE"} and reconciler.all_serve(stack)
    assert [name for name in before if before[name] != after[name].id] == [DELETED]
    stack.pulumi("preview", "--expect-no-changes")
    stack.destroy()
    assert holdings(member) == []
