"""Storage, addresses and the gateway come to a running cluster, and go again."""

import copy
from ipaddress import IPv4Address

import pytest

from kubewright import spec
from kubewright.artifacts import store
from tests.support import workload
from tests.support.stack import pinned

ADDONS = {"local_storage": True, "load_balancer": {}, "gateway": True}


@pytest.mark.soak
def test_an_application_is_reached_and_its_data_outlasts_its_pod_and_the_add_ons(stack):
    before, [worker] = copy.deepcopy(stack.cluster), stack.nodes("worker")
    on = before | {"addons": before["addons"] | ADDONS}
    store.prefetch(spec.from_mapping(pinned(on), "warm"))
    try:
        stack.cluster = on
        stack.up()
        stack.pulumi("preview", "--expect-no-changes")
        workload.deploy(stack, worker)
        own, gateway = workload.answers(stack)
        assert own != gateway and min(IPv4Address(each).packed[-1] for each in (own, gateway)) >= 224
        written = workload.word(stack)

        stack.cluster = copy.deepcopy(before)
        stack.up()
        assert not stack.get("storageclasses,gatewayclasses,ingressclasses")["items"]
        assert stack.get("httproute/shop")
        # Its images stay on the node, and its volume needs no provisioner.
        workload.restart(stack)
        assert workload.word(stack) == written

        stack.cluster = before | {"addons": before["addons"] | {"local_storage": True}}
        stack.up()
        workload.remove(stack)
        assert stack.ssh(worker, "ls /opt/local-path-provisioner") == ""
    finally:
        stack.cluster = before
        stack.up()
