"""A controller moves to another host, and so to a new address."""

import json

import pytest

from tests.support import checks
from tests.support.traffic import Traffic
from tests.support.yard import USER, Yard

FIRST, SECOND = "move-control-a", "move-control-b"


@pytest.mark.soak
def test_the_first_controller_is_replaced_alive_at_a_new_address(new_stack, tmp_path):
    with Yard(tmp_path, "moves", "10.214.3.0/24") as yard:
        for name in "abcd":
            yard.boot(name)
        for name in "abcd":
            yard.run(name, "true")
        hosts = {name: {"address": yard.addresses[name], "host_key": yard.host_keys[name]} for name in "abcd"}
        spare = hosts.pop("d")
        ssh = {"user": USER, "key_file": str(yard.key_file), "vip": "10.214.3.5"}
        stack = new_stack("move", {"ssh": ssh, "pools": {"control": {"role": "control-plane", "hosts": hosts}}})
        stack.up()

        def etcd():
            listed = json.loads(stack.etcdctl(SECOND, "member list -w json"))
            return listed["header"]["cluster_id"], {each["name"]: each["peerURLs"] for each in listed["members"]}

        traffic, (cluster_id, members) = Traffic(stack, node_ports=False), etcd()
        hosts["a"] = spare
        with traffic.running():
            stack.up()
        assert etcd() == (cluster_id, members | {FIRST: [f"https://{spare['address']}:2380"]})
        assert stack.get("node", FIRST)["status"]["addresses"][0]["address"] == spare["address"]
        assert checks.all_ready(stack)
        assert yard.run("a", "ls /opt; pgrep -x etcd || true") == ""
        stack.pulumi("preview", "--expect-no-changes")
