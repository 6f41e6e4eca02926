"""What others do to a node, and what it lacks, leaves it working."""

import json

import pytest

from kubewright.base.layout import BIN
from tests.e2e.day_one.test_services import connecting, connects
from tests.support import checks
from tests.support.plans import up_as_planned
from tests.support.stack import eventually

pytestmark = pytest.mark.soak
API = ("default", "kubernetes", 443)
CONFLIST = "/etc/cni/net.d/01-kubewright.conflist"


@pytest.fixture
def worker(stack):
    return stack.nodes("worker")[0]


def test_services_come_back_after_the_ruleset_is_flushed(stack, worker):
    assert "dead" in stack.ssh(worker, f"{BIN}/nft flush ruleset; {connecting(stack, *API)} || echo dead")
    eventually(lambda: connects(stack, worker, *API), 60, pause=1)
    eventually(lambda: stack.kubewright("doctor"), pause=1)


def test_a_host_with_no_default_route_reaches_services(stack, worker):
    default = stack.ssh(worker, "ip route show default; ip route delete default").strip()
    try:
        eventually(lambda: connects(stack, worker, *API), 60, pause=1)
        assert stack.ssh(worker, "ip route show default") == ""
    finally:
        stack.ssh(worker, f"ip route replace {default}; ip route flush proto 107")


def test_a_chained_plugin_stays_while_the_agent_repairs_its_own_entry(stack, worker):
    def write(conflist):
        stack.ssh(worker, f"echo '{json.dumps(conflist)}' >{CONFLIST}.test; mv {CONFLIST}.test {CONFLIST}")

    own = json.loads(stack.ssh(worker, f"cat {CONFLIST}"))
    bridge, portmap = own["plugins"]
    write(own | {"plugins": [bridge | {"mtu": 1000}, portmap, {"type": "loopback"}]})
    try:
        repaired = own | {"plugins": [bridge, portmap, {"type": "loopback"}]}
        eventually(lambda: json.loads(stack.ssh(worker, f"cat {CONFLIST}")) == repaired, 60, pause=1)
    finally:
        write(own)


def test_a_drop_in_gives_a_pool_another_runtime(stack, worker):
    table = 'plugins."io.containerd.cri.v1.runtime".containerd.runtimes.other'
    drop_in = f'version = 3\n[{table}]\nruntime_type = "io.containerd.runc.v2"\n'
    drop_in += f'[{table}.options]\nBinaryName = "/opt/other-runc"\n'
    wrapper = {
        "path": "/opt/other-runc",
        "mode": "0755",
        "content": f'#!/bin/sh\n: >/run/other\nexec {BIN}/runc "$@"\n',
    }
    runtime = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "other"},
        "handler": "other",
    }
    pod = checks.pod("other", "sleep", node=worker)
    pod["spec"]["runtimeClassName"] = "other"
    try:
        with stack.for_a_moment() as cluster:
            cluster["pools"]["workers"] |= {"containerd": {"other": drop_in}, "files": [wrapper]}
            up_as_planned(stack)
            stack.apply(runtime, pod)
            stack.kubectl("wait", "--for=condition=Ready", "pod/other", "--timeout=90s")
            assert stack.ssh(worker, "ls /run/other")
    finally:
        stack.kubectl("delete", "--ignore-not-found", "pod/other", "runtimeclass/other")
        stack.up()
    assert not stack.ssh(worker, "ls /etc/kubewright/containerd/conf.d/pool-*", check=False)
