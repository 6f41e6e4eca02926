"""Nothing counts as healthy that does not stay so, and a full etcd has a way back."""

import contextlib
import json
import re

import pytest

from kubewright.remote.etcd import ETCDCTL
from tests.support.stack import eventually

pytestmark = pytest.mark.soak
QUOTA_MIB = 32
UNITS = "/etc/systemd/system"
WENT_BACK = "back on its last good configuration"


@pytest.fixture(scope="module")
def stack(new_stack):
    pools = {"control": {"role": "control-plane", "count": 3}, "workers": {"role": "worker", "count": 2}}
    stack = new_stack("health", {"local": {}, "pools": pools, "etcd": {"quota_mib": QUOTA_MIB}})
    stack.up()
    assert stack.kubewright("doctor").returncode == 0
    return stack


@contextlib.contextmanager
def edited(stack):
    """The cluster file, whose edits are applied and then undone."""
    try:
        with stack.for_a_moment() as cluster:
            yield cluster
    finally:
        stack.up()


def started(stack, unit, role):
    """On the clock that all local machines share."""
    show = f"systemctl show --value -p ExecMainStartTimestampMonotonic {unit}"
    return [int(stack.ssh(node, show)) for node in stack.nodes(role)]


def restarted(before, after):
    return [one != other for one, other in zip(before, after, strict=True)]


def findings(stack):
    return {each["code"] for each in json.loads(stack.kubewright("doctor", "--json", check=False).stdout)}


def test_a_kubelet_that_answers_and_then_ends_goes_back_and_reaches_no_other_node(stack):
    drop_in = {"path": f"{UNITS}/kubelet.service.d/short.conf", "content": "[Service]\nRuntimeMaxSec=4\n"}
    before = started(stack, "kubelet", "worker")
    with edited(stack) as cluster:
        cluster["pools"]["workers"]["files"] = [drop_in]
        said = stack.refused("up")
        assert "kubelet.service is not running" in said and WENT_BACK in said
        assert restarted(before, started(stack, "kubelet", "worker")) == [True, False]
        for node in stack.nodes("worker"):
            stack.ssh(node, f"test ! -e {drop_in['path']}")
        assert findings(stack) == set()


def test_doctor_and_repair_do_not_call_such_a_kubelet_healthy(stack):
    node, folder = stack.nodes("worker")[1], "/run/systemd/system/kubelet.service.d"
    again = "systemctl daemon-reload; systemctl restart kubelet"
    stack.ssh(node, f"mkdir -p {folder}; printf '[Service]\\nRuntimeMaxSec=4\\n' >{folder}/short.conf; {again}")
    try:
        eventually(lambda: int(stack.ssh(node, "systemctl show --value -p NRestarts kubelet")) >= 3)
        eventually(lambda: re.search(r"has ended \d+ times", stack.kubewright("doctor", check=False).stdout))
        assert "[unit-not-running]" in stack.kubewright("repair", node, check=False).stderr
    finally:
        stack.ssh(node, f"rm -r {folder}; {again}")
    eventually(lambda: findings(stack) == set())


def test_a_node_reports_ready_anew_after_a_change_and_a_reboot_and_modes_are_kept(stack):
    def heartbeats():
        nodes = stack.get("nodes", *stack.nodes("worker"))["items"]
        ready = [each for node in nodes for each in node["status"]["conditions"] if each["type"] == "Ready"]
        assert {each["message"].partition(".")[0] for each in ready} == {"kubelet is posting ready status"}
        return [each["lastHeartbeatTime"] for each in ready]

    before, kubelets = heartbeats(), started(stack, "kubelet", "worker")
    with edited(stack) as cluster:
        # The kubelet goes on running, so it reports only if it is made to.
        cluster["pools"]["workers"]["files"] = [
            {"path": f"{UNITS}/containerd.service.d/own.conf", "content": "[Service]\nEnvironment=OWN=1\n"},
            {"path": "/usr/local/bin/own", "content": "#!/bin/sh\n", "mode": "2755"},
        ]
        stack.up()
        assert all(restarted(before, heartbeats())) and started(stack, "kubelet", "worker") == kubelets
        assert stack.ssh(stack.nodes("worker")[0], "stat -c %a /usr/local/bin/own") == "2755\n"
        before, cluster["pools"]["workers"]["reboot"] = heartbeats(), 1
        stack.up()
        assert all(restarted(before, heartbeats())) and findings(stack) == set()


def test_a_new_cpu_manager_policy_takes_effect_behind_a_drain_and_can_be_undone(stack):
    def policies():
        read = "cat /var/lib/kubelet/cpu_manager_state"
        return [json.loads(stack.ssh(node, read))["policyName"] for node in stack.nodes("worker")]

    def pods():
        listed = stack.get("pods", "--selector=app=pinned")["items"]
        return {pod["metadata"]["uid"] for pod in listed if pod["status"]["phase"] == "Running"}

    [image] = re.findall(r"^\S*pause\S*", stack.ssh(stack.nodes("worker")[0], "cat /etc/kubewright/images"), re.M)
    stack.kubectl("create", "deployment", "pinned", f"--image={image}")
    try:
        before = eventually(pods)
        with edited(stack) as cluster:
            cluster["pools"]["workers"]["kubelet"] = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
            stack.up()
            assert policies() == ["static"] * 2 and not eventually(pods) & before
            assert findings(stack) == set()
        assert policies() == ["none"] * 2
    finally:
        stack.kubectl("delete", "deployment", "pinned")


def test_an_admission_file_restarts_the_api_servers_in_turn_and_a_bad_one_goes_back(stack):
    def enforcing(level):
        rules = {"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration"}
        rules["defaults"] = {"warn": level}
        config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
        config["plugins"] = [{"name": "PodSecurity", "configuration": rules}]
        # A failure that only the node shows: the preview's checks already refuse a level that does not exist.
        fussy = "[Service]\nExecStartPre=/bin/sh -c '! grep -q baseline /etc/admission.yaml'\n"
        return [
            {"path": "/etc/admission.yaml", "content": json.dumps(config)},
            {"path": f"{UNITS}/kube-apiserver.service.d/fussy.conf", "content": fussy},
        ]

    def starts():
        return started(stack, "kube-apiserver", "control-plane")

    with edited(stack) as cluster:
        control, members = cluster["pools"]["control"], started(stack, "etcd", "control-plane")
        control["files"] = enforcing("privileged")
        cluster["kubernetes"] = {"api_server_flags": {"admission-control-config-file": "/etc/admission.yaml"}}
        stack.up()
        before, control["files"] = starts(), enforcing("restricted")
        stack.write(cluster)
        assert "restarts kube-apiserver" in stack.kubewright("plan", check=False).stdout
        stack.up()
        after = starts()
        assert all(restarted(before, after)) and after == sorted(after)
        tried = stack.run("kubectl", "run", "plain", "--image=none", "--dry-run=server").stdout
        assert 'would violate PodSecurity "restricted' in tried

        control["files"] = enforcing("no-such-level")
        assert "is refused by kube-apiserver" in stack.refused("up") and starts() == after
        control["files"] = enforcing("baseline")
        assert WENT_BACK in stack.refused("up")
        assert restarted(after, starts()) == [True, False, False]
        for node in stack.nodes("control-plane"):
            assert "restricted" in stack.ssh(node, "cat /etc/admission.yaml")
        assert started(stack, "etcd", "control-plane") == members


def fill(stack, key):
    """Writes until etcd refuses. `$i` in the key makes it live data; else it is history."""
    put = f"head -c 1000000 /dev/zero | tr '\\0' x | {' '.join(ETCDCTL)} put {key}"
    stack.ssh(stack.nodes("control-plane")[0], f"for i in $(seq 200); do {put} || break; done")
    assert "NOSPACE" in alarms(stack)


def alarms(stack):
    return stack.etcdctl(stack.nodes("control-plane")[0], "alarm list")


def test_a_full_etcd_is_backed_up_named_and_brought_back_by_defrag_and_by_a_restore(stack):
    stack.kubectl("create", "configmap", "before-full")
    fill(stack, "/filler")
    assert "usual way" not in stack.kubewright("backup", "full.db").stderr
    stack.ssh(stack.nodes("control-plane")[1], "systemctl start kubewright-backup")
    assert "etcd-full" in findings(stack)
    members = started(stack, "etcd", "control-plane")
    done = json.loads(stack.kubewright("defrag", "--json").stdout)
    assert done["was_full"] and len(done["members"]) == 3 and alarms(stack) == ""
    assert all(each["bytes_after"] < each["bytes_before"] / 2 for each in done["members"])
    assert started(stack, "etcd", "control-plane") == members
    eventually(lambda: findings(stack) == set())

    stack.kubectl("delete", "configmap", "before-full")
    stack.kubewright("restore", "full.db", "--yes")
    assert alarms(stack) == ""
    stack.kubectl("delete", "configmap", "before-full")


def test_data_that_needs_the_space_is_given_a_larger_quota_and_never_a_smaller(stack):
    controller = stack.nodes("control-plane")[0]
    for attempt in range(8):  # At first there are free pages to give back, even with no history.
        fill(stack, f"/live/{attempt}/$i")
        if (refused := stack.kubewright("defrag", check=False)).returncode:
            break
    assert refused.returncode == 2 and "raise `etcd.quota_mib`" in refused.stderr
    with edited(stack) as cluster:
        cluster["etcd"]["quota_mib"] = 2 * QUOTA_MIB
        stack.up()
        assert alarms(stack) == ""
        members, cluster["etcd"]["quota_mib"] = started(stack, "etcd", "control-plane"), QUOTA_MIB // 2
        assert "[etcd-quota-too-small]" in stack.refused("up")
        assert started(stack, "etcd", "control-plane") == members
        stack.etcdctl(controller, "del --prefix /live/")
        revision = json.loads(stack.etcdctl(controller, "get none -w json"))["header"]["revision"]
        stack.etcdctl(controller, f"compaction --physical {revision}")
        assert "The API takes writes." in stack.kubewright("defrag").stdout
