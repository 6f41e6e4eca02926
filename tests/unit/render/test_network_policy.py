"""Which units each network and back end gets."""

import json

import pytest

from kubewright.render import firewall, network_policy, units
from kubewright.spec import from_mapping
from tests.unit.render import samples


def groups(spec, name):
    return {group: part["files"] for group, part in json.loads(samples.public(spec, name).text)["groups"].items()}


@pytest.mark.parametrize(
    ("plugin", "built_in"), [("builtin", True), ("flannel", True), ("cilium", False), ("none", False)]
)
def test_the_agent_enforces_on_the_networks_that_do_not_even_if_the_add_on_is_off(plugin, built_in):
    spec = samples.spec_of(network={"nodes": "10.0.0.0/24", "plugin": plugin}, addons={"network_policy": False})
    staged = groups(spec, samples.CONTROLLER)
    assert (f"{units.FOLDER}/{network_policy.COMPILER}" in staged["control-plane"]) == built_in
    assert (f"{units.FOLDER}/{network_policy.ENFORCER}" in staged["node"]) == built_in


def on_hosts(workers):
    def pool(role, first, count):
        return {"role": role, "hosts": {str(key): f"10.0.0.{first + key}" for key in range(1, count + 1)}}

    pools = {"control": pool("control-plane", 10, 1), "db": pool("etcd", 20, 1), "work": pool("worker", 100, workers)}
    return from_mapping({"ssh": {}, "pools": pools, "addons": {"control_plane_metrics": True}}, "c")


@pytest.mark.parametrize(
    ("name", "group", "tcp"),
    [
        ("c-db-1", "etcd", "2381"),
        (samples.CONTROLLER, "control-plane", "10257,10259,10249,10250,10256"),
        (samples.WORKER, "node", "10249,10250,10256"),
    ],
)
def test_every_ssh_host_has_a_firewall_that_names_no_worker(name, group, tcp):
    assert f"{units.FOLDER}/{firewall.UNIT}" in groups(on_hosts(1), name)[group]
    assert samples.flags_of(firewall.files(samples.view_of(on_hosts(1), name)), firewall.UNIT)["tcp"] == tcp
    assert groups(on_hosts(1), name) == groups(on_hosts(2), name)
