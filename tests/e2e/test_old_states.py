"""States that would only undo a rotation or an upgrade, and dead nodes. On hosts, which nothing lists."""

import json

import pytest

from tests.graph.samples import host_key
from tests.support import checks
from tests.support.stack import changed, eventually
from tests.support.yard import USER, Yard

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard"), "past", "10.214.9.0/24") as yard:
        for name in "abcdef":
            yard.boot(name)
        for name in "abcdef":
            yard.run(name, "true")
        yield yard


@pytest.fixture(scope="module")
def stack(new_stack, yard):
    pools = {
        "control": {"role": "control-plane", "hosts": {name: yard.host(name) for name in "abc"}},
        "work": {"role": "worker", "hosts": {"d": yard.host("d")}},
    }
    ssh = {"user": USER, "key_file": str(yard.key_file), "vip": "10.214.9.200"}
    stack = new_stack("past", {"kubernetes": {"version": "1.33.4"}, "ssh": ssh, "pools": pools})
    stack.up()
    return stack


def what_runs(stack):
    script = "cat /etc/kubernetes/pki/*.crt /var/lib/kubewright/staged/*.json | sha256sum; pgrep -x 'kubelet|etcd'"
    return {node: stack.ssh(node, script) for node in stack.nodes()}


def test_an_old_state_undoes_no_rotation_or_upgrade_and_recovers_them_with_the_new_worker(stack, yard):
    old_state, old_file = stack.state(), json.dumps(stack.cluster)
    stack.cluster["kubernetes"]["version"] = "1.34.3"
    stack.cluster["rotation"] = {"etcd_ca": {"generation": 2, "step": "trust"}}
    stack.up()
    today, before = stack.cluster, what_runs(stack)

    stack.run("pulumi", "stack", "import", stdin=old_state)
    # Today's file would make another CA of generation 2, and yesterday's would take the first away.
    for cluster in (today, json.loads(old_file) | {"backups": {"keep": 3}}):
        stack.write(cluster)
        said = stack.refused("up")
        assert "[state-outdated]" in said and "Kubernetes 1.34.3, with steps of rotation.etcd_ca" in said
    assert "state-outdated" in stack.kubewright("doctor", check=False).stdout
    assert "[state-outdated]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    assert what_runs(stack) == before

    stack.write(today)
    stack.kubewright("recover", "--yes")
    today["pools"]["work"]["hosts"]["e"] = yard.host("e")
    assert not {name for name in changed(stack.up()) if name.endswith("/files") and "work-e" not in name}

    stack.run("pulumi", "stack", "import", stdin=old_state)
    assert json.loads(stack.kubewright("recover", "--yes", "--json").stdout)["added"] == ["past-work-e"]
    stack.up()
    assert before.items() <= what_runs(stack).items() and checks.all_ready(stack)
    stack.pulumi("preview", "--expect-no-changes")


def test_the_state_of_an_update_that_failed_is_lost(stack):
    old_state = stack.state()
    with stack.for_a_moment() as cluster:
        cluster["pools"]["work"]["files"] = [{"path": "/etc/sysctl.d/bad.conf/x", "content": ""}]
        stack.ssh("past-work-d", "touch /etc/sysctl.d/bad.conf")
        stack.refused("up")
        stack.ssh("past-work-d", "rm /etc/sysctl.d/bad.conf")
        stack.run("pulumi", "stack", "import", stdin=old_state)
        assert "[state-outdated]" in stack.refused("up")
        assert "did not finish, so there is no copy" in stack.kubewright("recover", "--yes").stderr
        stack.up()
    stack.up()
    stack.kubewright("doctor")


def test_a_dead_worker_holds_up_no_other_node_and_gets_its_change_when_it_is_back(stack, yard):
    dead, key = "past-work-d", host_key(7)

    def has_key(node):
        return key.split()[1] in stack.ssh(node, "cat /home/*/.ssh/authorized_keys")

    stack.cluster["authorized_keys"] = [key]
    stack.cluster["kubernetes"]["kubelet"] = {"maxPods": 77}
    yard.power_off("d")
    try:
        said = stack.refused("up")
    finally:
        yard.power_on("d")
    assert f"{dead}: no SSH connection" in said and "[ssh-unreachable]" in said and "All else is done" in said
    eventually(lambda: stack.kubectl("get", "--raw", f"/api/v1/nodes/{dead}/proxy/healthz"), 120)

    def behind():
        return [it for it in stack.nodes() if stack.get("node", it)["status"]["capacity"]["pods"] != "77"]

    assert behind() == [dead] and not has_key(dead)
    ran = changed(stack.up())
    assert {name for name in ran if name.endswith("/files")} == {f"{dead}/files"}
    assert not behind() and has_key(dead) and checks.all_ready(stack)


def test_a_dead_controller_holds_up_no_flag_and_no_removal_and_gets_its_change_when_it_is_back(stack, yard):
    dead, flag = "past-control-a", "--event-ttl=2h"

    def has_flag(node):
        return flag in stack.ssh(node, "pgrep -a kube-apiserver")

    stack.cluster["pools"]["spare"] = {"role": "worker", "hosts": {"f": yard.host("f")}}
    stack.up()
    yard.power_off("a")
    try:
        with stack.for_a_moment() as cluster:
            cluster.setdefault("rotation", {})["encryption_key"] = {"generation": 2, "step": "trust"}
            assert "needs every controller and etcd member" in stack.refused("up")
        stack.cluster["kubernetes"]["api_server_flags"] = {"event-ttl": "2h"}
        del stack.cluster["pools"]["spare"]
        said = stack.refused("up")
        assert f"{dead}: no SSH connection" in said and "All else is done" in said
        assert has_flag("past-control-b") and has_flag("past-control-c") and not yard.disk_id("f")
    finally:
        yard.power_on("a")
    eventually(lambda: stack.ssh(dead, "curl -sfk https://127.0.0.1:6443/readyz"), pause=1)
    ran = changed(stack.up())
    assert has_flag(dead) and "past-control-b/control-plane" not in ran and checks.all_ready(stack)
