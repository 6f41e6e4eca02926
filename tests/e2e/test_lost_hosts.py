"""Existing hosts that are off when they are to be cleaned, and states that are older than the hosts."""

import json
import re

import pytest

from kubewright.base import layout
from tests.support import checks, release
from tests.support.kubelets import Kubelet
from tests.support.stack import eventually
from tests.support.yard import USER, Yard

pytestmark = pytest.mark.soak
WORKER = "lost-work-b"


@pytest.fixture
def yard(tmp_path):
    with Yard(tmp_path, "lost", "10.214.4.0/24") as yard:
        for name in "ab":
            yard.boot(name)
        for name in "ab":
            yard.run(name, "true")
        yield yard


@pytest.fixture
def stack(new_stack, yard):
    pools = {
        "control": {"role": "control-plane", "hosts": {"a": yard.host("a")}},
        "work": {"role": "worker", "hosts": {"b": yard.host("b")}},
    }
    return new_stack("lost", {"ssh": {"user": USER, "key_file": str(yard.key_file)}, "pools": pools})


def findings(stack):
    found = json.loads(stack.kubewright("doctor", "--json", check=False).stdout)
    return {(each["node"], each["code"]) for each in found}


def test_a_worker_of_the_release_is_removed_while_off_and_then_powered_on(stack, yard):
    yard.run("b", "mkdir -p /var/lib/kubelet; touch /var/lib/kubelet/.kubelet-keep")
    with release.running(stack):
        stack.up()
    old = Kubelet(stack, WORKER, yard.run("b", f"cat {layout.KUBELET_CERTIFICATE}"))
    yard.power_off("b")
    eventually(lambda: WORKER not in checks.ready_nodes(stack))  # Until then, its CoreDNS could be the one that stays.
    work = stack.cluster["pools"].pop("work")
    stack.up()
    stack.pulumi("stack", "export", "--file", "waiting.json")
    yard.power_on("b")
    eventually(lambda: "Attempting to register node" in yard.run("b", "journalctl -u kubelet --since -20s"))
    assert "not in kubewright's inventory" in old.register().stdout
    assert [node["metadata"]["name"] for node in stack.get("nodes")["items"]] == stack.nodes()
    assert "Forbidden" in old.kubectl("get", "endpointslices", "-A").stdout
    assert findings(stack) == {(WORKER, "host-not-cleaned")} and yard.private_keys("b")

    stack.up()
    assert not findings(stack) and not yard.private_keys("b") and not yard.disk_id("b")
    logins = stack.logins("lost-control-a")
    stack.up("--expect-no-changes")
    assert stack.logins("lost-control-a") == logins + 1 and checks.all_ready(stack)

    # It is added again, and then the state comes back that lacks it and has it down for cleaning.
    stack.cluster["pools"]["work"] = work
    stack.up()
    disk_id, uid = yard.disk_id("b"), stack.get("node", WORKER)["metadata"]["uid"]
    stack.pulumi("stack", "import", "--file", "waiting.json")
    assert f"joined since as {WORKER}" in stack.refused("up")
    stack.kubewright("recover", "--yes")
    stack.up()
    assert (yard.disk_id("b"), stack.get("node", WORKER)["metadata"]["uid"]) == (disk_id, uid) and not findings(stack)


def test_old_states_wipe_no_host_and_a_destroy_keeps_the_cas_for_a_dead_one(stack, yard):
    stack.up()
    stack.pulumi("stack", "export", "--file", "first.json")
    yard.power_off("b")
    stack.cluster["pools"]["work"]["replace"] = {"b": 1}
    assert "[ssh-unreachable]" in stack.refused("up")
    yard.power_on("b")
    first = yard.disk_id("b")
    stack.up()
    stack.pulumi("stack", "export", "--file", "newest.json")
    assert (second := yard.disk_id("b")) != first and not findings(stack)

    stack.pulumi("stack", "import", "--file", "first.json")
    assert re.search(rf"(?s)\[state-outdated\].*joined since as {WORKER}", stack.refused("up"))
    assert "[state-outdated]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    assert yard.disk_id("b") == second and checks.all_ready(stack)

    stack.pulumi("stack", "import", "--file", "newest.json")
    yard.power_off("a")
    failed = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert failed.returncode and "kubewright give-up lost-control-a" in failed.stdout
    kept = stack.run("pulumi", "stack", "export").stdout
    assert all(f'::cluster/{name}"' in kept for name in ("root-ca-1", "kubernetes-ca-1-key", "encryption-1"))
    assert not yard.private_keys("b")
    assert "`kubernetes_ca`" in stack.kubewright("give-up", "lost-control-a").stdout
    stack.destroy()
    assert "cluster/" not in stack.run("pulumi", "stack", "export").stdout
