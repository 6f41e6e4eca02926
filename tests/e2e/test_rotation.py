"""After a rotation, nothing that was held before opens anything; and no key that a snapshot needs is lost."""

import json

import pytest

from kubewright.base import layout
from tests.support import checks, takeover
from tests.support.rotation import ROTATED, OldCredentials


def test_the_releases_local_cluster_is_taken_over_and_a_rotation_then_ends_every_old_key(new_stack):
    stack = new_stack("turn", {"local": {}, "pools": takeover.POOLS})
    takeover.check(
        stack,
        meanwhile=lambda: the_releases_agent_refuses_todays_request_for_etcd(stack),
        then=lambda: a_rotation_ends_every_old_key_and_services_keep_answering(stack),
    )


def the_releases_agent_refuses_todays_request_for_etcd(stack):
    """It would get one if `--exclude` or `--target` skipped the contact, and would take its own data for foreign."""
    command = f"{layout.AGENT} {layout.ACTIVATE['etcd']} 2>&1 </dev/null || true"
    assert stack.ssh(stack.nodes("control-plane")[0], command).startswith("usage: ")


def a_rotation_ends_every_old_key_and_services_keep_answering(stack):
    controller, worker = stack.nodes()
    old = OldCredentials(stack, controller)
    before = {node: old.private_keys(node) for node in stack.nodes()}
    assert len(before[controller]) >= 14 and len(before[worker]) >= 2

    for step in ("trust", "sign", "drop"):
        stack.cluster["rotation"] = {name: {"generation": 2, "step": step} for name in ROTATED}
        stack.up()
        for node in stack.nodes():
            assert stack.ssh(node, "curl -sk --max-time 5 https://10.96.0.1/readyz") == "ok"
        assert old.accepted() == dict.fromkeys(ROTATED, step != "drop")
        assert old.passes_for_the_api() == (step != "drop")

    for node in stack.nodes():
        assert not old.private_keys(node) & before[node], node
    assert (
        json.loads(stack.outputs["kubeconfig"])["users"][0]["user"]["client-key-data"] != old.admin["client-key-data"]
    )
    assert stack.kubewright("kubeconfig").stdout == stack.outputs["kubeconfig"]
    assert "k8s:enc:secretbox:v1:key2:" in stack.etcdctl(controller, "get /registry/secrets/default/kept")
    assert json.loads(stack.kubewright("doctor", "--json").stdout) == [] and checks.all_ready(stack)


@pytest.mark.soak
def test_going_back_to_an_earlier_backup_leaves_the_later_one_readable(new_stack):
    stack = new_stack("keys", {"local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}})
    stack.up()
    stack.kubectl("create", "secret", "generic", "first")
    stack.kubewright("backup", "first.db")
    for step in ("trust", "sign", "drop"):
        stack.cluster["rotation"] = {"encryption_key": {"generation": 2, "step": step}}
        stack.up()
    stack.kubectl("create", "secret", "generic", "second")
    stack.kubewright("backup", "second.db")

    for generation, file, names in ((1, "first.db", ["first"]), (2, "second.db", ["first", "second"])):
        stack.write(stack.cluster | {"rotation": {"encryption_key": {"generation": generation}}})
        stack.kubewright("restore", "--yes", "--earlier-key", file)
        assert [secret["metadata"]["name"] for secret in stack.get("secrets")["items"]] == names
    stack.destroy()
