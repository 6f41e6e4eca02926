"""Hosts that the stored release set up are taken over by today's code. test_rotation.py has a local cluster's."""

import json

import pytest

from tests.support import release, takeover
from tests.support.addons import claim, planned, write_chart
from tests.support.yard import USER, Yard

ETCD_KEY = "sha256sum /etc/kubernetes/pki/etcd/server.key"


@pytest.mark.soak
def test_existing_hosts_are_taken_over_with_nothing_replaced(new_stack, tmp_path):
    """In the middle of a rotation, which in that release kept the keys that it was meant to retire."""
    with Yard(tmp_path, "old-yard", "10.214.42.0/24") as yard:
        cluster = takeover.on_hosts(yard, yard.key_file, control="control-plane", work="worker")
        cluster["addons"] = {"metrics_server": False, "charts": {"depot": {"path": "depot"}}}
        stack = new_stack("old-hosts", cluster)
        write_chart(stack.folder / "config/depot", json.dumps(claim("stock")))
        with release.running(stack):
            stack.up()
            stack.cluster["rotation"] = {"etcd_ca": {"generation": 2, "step": "trust"}}
            stack.up()
        first_key = yard.run("control", ETCD_KEY)

        assert holds_the_users_key(stack, yard)

        def afterwards():
            assert not holds_the_users_key(stack, yard)
            stack.cluster["rotation"]["etcd_ca"]["step"] = "sign"
            stack.up()
            assert yard.run("control", ETCD_KEY) != first_key
            with stack.for_a_moment() as edited:
                del edited["addons"]["charts"]
                _, plan = planned(stack)
            assert {"kind": "object", "names": ["PersistentVolumeClaim depot/stock"]} in plan["data_loss"]
            another_user_takes_the_team_keys_along(stack, yard)

        takeover.check(stack, then=afterwards)


def holds_the_users_key(stack, yard):
    state = stack.run("pulumi", "stack", "export", "--show-secrets", merged=False).stdout
    return yard.key_file.read_text().splitlines()[-3] in state


def another_user_takes_the_team_keys_along(stack, yard):
    stack.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "colleague", "-f", "colleague")
    yard.run("work", f"useradd -m -p '*' bob; cp -r /home/{USER}/.ssh /home/bob; chown -R bob /home/bob")
    yard.run("work", "echo 'bob ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/bob")
    stack.cluster["authorized_keys"] = [(stack.folder / "colleague.pub").read_text().strip()]
    for user in (USER, "bob"):
        stack.cluster["pools"]["work"]["hosts"]["a"]["user"] = user
        stack.up()
        assert yard.run("work", "grep -l colleague /home/*/.ssh/*keys") == f"/home/{user}/.ssh/authorized_keys\n"
