"""`kubewright reconcile` on existing hosts, and in a pool's stack."""

import pytest

from kubewright.backends.local.site import Site
from tests.support import checks
from tests.support.pools import pool_stack
from tests.support.reconciler import HEAL, QUICK, Service, actions
from tests.support.yard import USER, Yard


@pytest.mark.soak
def test_an_existing_host_is_repaired_and_never_replaced(new_stack, tmp_path):
    with Yard(tmp_path, "tended", "10.214.33.0/24") as yard:
        for name in ("control", "one"):
            yard.boot(name)
        for name in yard.addresses:
            yard.run(name, "cloud-init status --wait >/dev/null || true")
        pools = {
            "control": {"role": "control-plane", "hosts": {"1": yard.host("control")}},
            "workers": {"role": "worker", "hosts": {"1": yard.host("one")}, **HEAL},
        }
        ssh = {"user": USER, "key_file": str(yard.key_file)}
        stack = new_stack("tended", {"ssh": ssh, "kubernetes": QUICK, "pools": pools})
        stack.up()
        with Service(stack) as service:
            yard.run("one", "systemctl stop kubelet; rm /var/lib/kubelet/config.yaml")
            service.says("repair tended-workers-1: succeeded")
            yard.power_off("one")
            service.says("tended-workers-1 is not replaced, .* it is an existing host")
        assert actions(service.said) == [("repair tended-workers-1", "succeeded")]
        stack.pulumi("preview", "--expect-no-changes")


@pytest.mark.soak
def test_a_pools_stack_heals_its_own_nodes(new_stack):
    keys = {"local": {}, "network": {"nodes": "10.214.34.0/24"}, "kubernetes": QUICK}
    keys |= {"pools": {"control": {"role": "control-plane", "count": 1}}}
    cluster = new_stack("mended", keys | {"pool_stacks": {"a": {"addresses": ["10.214.34.64/28"]}}})
    cluster.up()
    pool = pool_stack(new_stack, cluster, "a", {"count": 2, **HEAL}, local={})
    pool.up()
    with Service(pool) as service:
        Site.named("mended-a").machine("mended-a-1").stop()
        service.says("restart mended-a-1: succeeded")
        Site.named("mended-a").destroy_machine("mended-a-2")
        service.says("replace mended-a-2: succeeded")
    assert checks.ready_nodes(cluster) == {"mended-control-1", "mended-a-1", "mended-a-2"}
    pool.pulumi("preview", "--expect-no-changes")
    pool.destroy()
