"""A default cluster on machines with their own kernels. Its worker has active swap and chrony, and reserves nothing."""

import json
import re
from functools import partial

import pytest

from kubewright.backends.local.site import Site
from kubewright.base.layout import KERNEL_MODULES
from kubewright.spec.go_values import quantity
from kubewright.spec.values import NEWEST
from tests.support import checks
from tests.support.stack import eventually
from tests.support.traffic import Traffic
from tests.vm import chrony, images

SWAP = """fallocate -l 128M /swap; chmod 600 /swap; mkswap /swap; swapon /swap
echo '/swap none swap sw 0 0' >>/etc/fstab"""
CONTROLLER, WORKER = "vm-control-1", "vm-work-1"
#: For an emulated machine.
SECONDS = 600
PROFILE = "cri-containerd.apparmor.d"


def cluster():
    worker = {"role": "worker", "count": 1, "before_join": SWAP, "image": str(images.with_chrony())}
    worker["kubelet"] = {"kubeReserved": {}}
    return {
        "kubernetes": {"version": NEWEST},
        "local": {"machines": "vm"},
        "network": {"nodes": "10.214.20.0/24", "time_servers": ["10.214.20.1"]},
        "pools": {"control": {"role": "control-plane", "count": 1}, "work": worker},
    }


def limited(name, *arguments, **resources):
    pod = checks.pod(name, *arguments, node=WORKER)
    pod["spec"]["containers"][0]["resources"] = resources
    pod["spec"]["restartPolicy"] = "Never"
    return pod


def reserved_mib(stack, node):
    status = stack.get("node", node)["status"]
    return (quantity(status["capacity"]["memory"]) - quantity(status["allocatable"]["memory"])) / (1 << 20)


@pytest.fixture(scope="module")
def read_in_pod(stack):
    stack.apply(limited("reader", "sleep", limits={"cpu": "900m", "memory": "96Mi"}, requests={"cpu": "100m"}))
    stack.kubectl("wait", "--for=condition=Ready", "pod/reader", f"--timeout={SECONDS}s")
    return lambda path: stack.kubectl("exec", "reader", "--", "/probe", "cat", path).strip()


def test_machines_have_their_own_kernel_with_modules_and_a_real_config_drive(stack):
    for node in stack.nodes():
        said = stack.ssh(node, "blkid -t LABEL=config-2 -s TYPE -o value; cut -d ' ' -f 1 /proc/modules").split()
        assert said[0] == "iso9660" and set(KERNEL_MODULES) <= set(said)


def test_limits_hold_under_cgroup_v2_with_the_systemd_driver(stack, read_in_pod):
    assert "kubepods-burstable.slice" in stack.ssh(WORKER, "systemctl list-units --type=slice")
    assert read_in_pod("/sys/fs/cgroup/cpu.max") == "90000 100000"
    stack.apply(limited("greedy", "cat", "/dev/zero", limits={"memory": "32Mi"}))
    stack.kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/greedy", f"--timeout={SECONDS}s")
    assert stack.get("pod/greedy")["status"]["containerStatuses"][0]["state"]["terminated"]["reason"] == "OOMKilled"


def test_the_host_swaps_and_pods_do_not(stack, read_in_pod):
    assert "/swap" in stack.ssh(WORKER, "cat /proc/swaps")
    assert read_in_pod("/sys/fs/cgroup/memory.swap.max") == "0"


def test_apparmor_confines_pods_and_lets_a_stacked_label_signal_only_its_like(stack, read_in_pod):
    assert read_in_pod("/proc/1/attr/current") == f"{PROFILE} (enforce)"
    script = "sleep 60 & kill $! && echo own; kill -CONT 1 || echo not-the-hosts"
    said = stack.ssh(WORKER, f"aa-exec -p '{PROFILE}//&unconfined' -- sh -c '{script}' 2>&1")
    assert {"own", "not-the-hosts"} <= set(said.split())


def test_production_defaults_have_taken_effect(stack, read_in_pod):
    scores = "for name in etcd kube-apiserver; do cat /proc/$(pgrep -x $name)/oom_score_adj; done"
    assert stack.ssh(CONTROLLER, scores).split() == ["-998", "-998"]
    assert re.search(r"Max open files +1048576 +1048576", stack.ssh(WORKER, "cat /proc/$(pgrep -o pause)/limits"))
    assert read_in_pod("/proc/sys/fs/inotify/max_user_instances") == "8192"
    assert reserved_mib(stack, CONTROLLER) == 1124


def test_a_node_that_runs_pods_gets_its_reservations_as_planned_and_keeps_them(stack, read_in_pod):
    running = "crictl ps --quiet 2>&1 | sort"
    before = stack.ssh(WORKER, running)
    assert before and reserved_mib(stack, WORKER) == 100
    del stack.cluster["pools"]["work"]["kubelet"]
    stack.write(stack.cluster)
    [planned] = json.loads(stack.kubewright("plan", "--json", check=False).stdout)["clusters"]
    assert [(each["names"], each["effect"]["restarts"]) for each in planned["nodes"]] == [
        ([WORKER], ["kubelet.service"])
    ]
    stack.up()
    eventually(lambda: reserved_mib(stack, WORKER) == 612, SECONDS, pause=5)
    assert set(before.split()) <= set(stack.ssh(WORKER, running).split())


def test_chrony_follows_the_clusters_time_server_while_the_images_authenticated_one_is_silent(stack):
    with chrony.server(Site.named(stack.name), images.with_chrony()) as address:
        assert chrony.sources(partial(stack.ssh, WORKER)) == {address: "*", images.SILENT_TIME_SERVER: "?"}


def test_crictl_needs_no_flags(stack, read_in_pod):
    said = stack.ssh(WORKER, "crictl pods --name reader --output json 2>&1")
    assert [pod["state"] for pod in json.loads(said)["items"]] == ["SANDBOX_READY"]


def test_a_shutdown_ends_pods_in_order_and_the_machine_comes_back(stack):
    stack.apply(limited("ending", "sleep"))
    stack.kubectl("wait", "--for=condition=Ready", "pod/ending", f"--timeout={SECONDS}s")
    stack.ssh(WORKER, "systemctl poweroff", check=False)
    eventually(lambda: not stack.machine(WORKER).running(), SECONDS, pause=2)
    status = stack.get("pod/ending")["status"]
    [ending] = (each for each in status["conditions"] if each["type"] == "DisruptionTarget")
    assert status["phase"] == "Succeeded" and "node shutdown" in ending["message"]
    stack.kubewright("local", "start", WORKER)
    eventually(lambda: checks.all_ready(stack) and stack.kubewright("doctor"), SECONDS, pause=10)
    assert stack.ssh(WORKER, "cat /proc/sys/fs/inotify/max_user_instances") == "8192\n"


def test_services_and_policies_work_in_iptables_mode(stack):
    """The smoke test of each `up` sees a policy allow one port and block another."""
    stack.cluster["kubernetes"]["proxy_mode"] = "iptables"
    assert "smoke-test updated" in stack.up()
    assert "KUBE-SERVICES" in stack.ssh(WORKER, "iptables-save -t nat")
    assert "kube-proxy" not in stack.ssh(WORKER, "/opt/kubewright/bin/nft list tables")


def test_a_worker_is_replaced_by_a_machine_with_a_new_disk(stack):
    stack.ssh(WORKER, "touch /root/old")
    old = stack.get("node", WORKER)["status"]["nodeInfo"]["systemUUID"]
    stack.cluster["pools"]["work"]["replace"] = {"1": 1}
    stack.up()
    new = stack.get("node", WORKER)["status"]["nodeInfo"]["systemUUID"]
    assert old != new == stack.machine(WORKER).settings["uuid"]
    assert "old" not in stack.ssh(WORKER, "ls /root").split() and checks.all_ready(stack)


def test_a_power_cut_in_the_middle_of_writes_loses_none_that_was_acknowledged(stack):
    traffic = Traffic(stack)
    with traffic.running(api_gap=SECONDS, service_gap=SECONDS):
        eventually(lambda: len(traffic.acknowledged) > 50, SECONDS)
        stack.kubewright("local", "stop", CONTROLLER)
        before = len(traffic.acknowledged)
        stack.kubewright("local", "start", CONTROLLER)
        eventually(lambda: len(traffic.acknowledged) > before + 50, SECONDS)
    eventually(lambda: checks.all_ready(stack) and stack.kubewright("doctor"), SECONDS, pause=10)
