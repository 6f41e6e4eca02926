"""On `ssh` hosts the firewall follows the cluster's machines, with dedicated etcd hosts and through a reboot.

It lets Services' addresses through, and a host with a volume stays until that is given up.
"""

from functools import partial

import pytest

from kubewright import spec
from kubewright.artifacts import store
from tests.support import checks, neighbour, workload
from tests.support.stack import changed, eventually, pinned
from tests.support.yard import USER, Yard


@pytest.mark.soak
def test_newcomers_are_admitted_and_those_who_left_are_not(new_stack, tmp_path):
    with Yard(tmp_path, "fence", "10.214.7.0/24") as yard:
        for name in ("a", "b", "c", "control", "one", "stranger"):
            yard.boot(name)

        def hosts(*names):
            return {name: {"address": yard.addresses[name], "host_key": yard.host_keys[name]} for name in names}

        def reaches(name, *targets):
            found = neighbour.open_ports(partial(yard.run, name), [(yard.addresses[to], port) for to, port in targets])
            return {(to, port) for to, port in targets if (yard.addresses[to], port) in found}

        pools = {
            "etcd": {"role": "etcd", "hosts": hosts("a")},
            "control": {"role": "control-plane", "hosts": hosts("control")},
        }
        cluster = {"ssh": {"user": USER, "key_file": str(yard.key_file)}, "pools": pools}
        addons = {"metrics_server": False, "control_plane_metrics": True, "local_storage": True, "gateway": True}
        addons["load_balancer"] = {"addresses": ["10.214.7.200/31"]}
        stack = new_stack("fence", cluster | {"addons": addons})
        store.prefetch(spec.from_mapping(pinned(stack.cluster), "warm"))
        for name in yard.addresses:
            yard.run(name, "cloud-init status --wait >/dev/null || true")
        stack.up()
        internal = {("a", 2379), ("a", 2380), ("a", 2381), ("control", 10250), ("control", 10259)}
        assert reaches("control", *internal) == internal
        assert reaches("one", ("control", 6443), *internal) == {("control", 6443)}

        pools["workers"] = {"role": "worker", "hosts": hosts("one")}
        elsewhere = {step for step in changed(stack.up()) if "fence-" in step and "workers-one" not in step}
        assert elsewhere == {"fence-control-control/join"}  # The first worker gives the controller its taint.
        assert reaches("one", *internal) == internal - {("a", 2379), ("a", 2380)}
        assert neighbour.reach(partial(yard.run, "stranger"), yard.addresses["stranger"], stack) == neighbour.PUBLIC

        workload.deploy(stack, "fence-workers-one")
        assert set(workload.answers(stack)) == {"10.214.7.200", "10.214.7.201"}
        written, speaker = workload.word(stack), {("one", 7946), ("one", 9120)}
        assert (reaches("control", *speaker), reaches("stranger", *speaker)) == (speaker, set())

        pools["etcd"]["hosts"] = hosts("a", "b", "c")
        stack.up()
        assert stack.etcdctl("fence-etcd-a", "member list").count("started") == 3

        # With the API away, the controller's own file is all that knows the worker.
        yard.run("control", "systemctl disable --now kube-apiserver")
        yard.site.machine("control").stop()
        yard.site.start_machine(yard.site.machine("control"))
        eventually(lambda: reaches("one", ("control", 10250)))
        assert not reaches("stranger", ("control", 10250))
        yard.run("control", "systemctl enable --now kube-apiserver")
        eventually(lambda: checks.all_ready(stack))

        del pools["workers"]
        said = stack.refused("up")
        assert "[node-holds-volumes]" in said and "--namespace default pvc/shop" in said
        workload.restart(stack)
        assert workload.word(stack) == written
        workload.remove(stack)

        stack.cluster["ssh"]["trusted_cidrs"] = [f"{yard.addresses['stranger']}/32"]

        # The members that go are out of the survivor's files before they leave, and it needs them until then.
        pools["etcd"]["hosts"] = hosts("a")
        stack.up()
        assert reaches("stranger", *internal) == internal
        for name in ("b", "one"):
            eventually(lambda name=name: not reaches(name, *internal), 10)
