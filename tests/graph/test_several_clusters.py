"""Two clusters in one stack."""

import asyncio
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pulumi
import pulumi.runtime.stack
import pytest
from pulumi.runtime.sync_await import _sync_await

from kubewright.base.errors import Failure
from kubewright.components import Cluster, unreachable
from kubewright.state.export import Export
from kubewright.state.prior import read
from tests.graph.mocks import value
from tests.graph.programs import run
from tests.graph.test_outputs import small

OUTPUTS = {"kubeconfig", "api_endpoint", "nodes", "ssh_config"}
S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "folder": "f", "access_key": "a", "secret_key": "s"}


def two(first, second, resources=("blue", "green")):
    def program():
        for resource, settings in zip(resources, (first, second), strict=True):
            Cluster(resource, settings).export()

    return program


def named(settings):
    return {**settings, "name": "a"}, {**settings, "name": "b"}


def test_each_has_its_own_outputs_records_and_workspace():
    done = run(two(*named(small("local"))))
    assert done.outputs.keys() == {f"{cluster}_{name}" for cluster in ("blue", "green") for name in OUTPUTS}
    assert [node["name"] for node in value(done.outputs["blue_nodes"])] == ["a-control-1", "a-work-1"]
    assert value(done.outputs["green_api_endpoint"]) in value(done.outputs["green_kubeconfig"])
    assert value(done.outputs["green_api_endpoint"]) not in value(done.outputs["blue_kubeconfig"])
    blue, green = (read(done.state, name) for name in ("blue", "green"))
    assert (set(blue.nodes), set(green.nodes)) == ({"a-control-1", "a-work-1"}, {"b-control-1", "b-work-1"})
    assert blue.cluster_id != green.cluster_id
    assert all(Path(".kubewright/clusters", each.cluster_id, "instructions").exists() for each in (blue, green))
    assert all(name.startswith("green/") for name in done.before("green/update/confirm"))
    listed = [{"urn": urn, **each} for urn, each in done.state.items()]
    state = Export({"deployment": {"resources": listed}})
    assert [state.choose(name) for name in ("blue", "b")] == ["blue", "green"]
    with pytest.raises(Failure, match="pick one with --cluster"):
        state.choose(None)
    again = run(two(*named(small("local"))), after=done)
    assert [again.arguments(f"{name}/update/begin")["serial"] for name in ("blue", "green")] == [1, 1]


def test_a_single_cluster_keeps_its_four_outputs():
    assert run(lambda: Cluster("blue", small("local")).export()).outputs.keys() == OUTPUTS


def test_one_on_the_others_network_is_deleted_before_that_one_looks_for_blockers():
    def program():
        blue = Cluster("blue", {**small(), "name": "a"})
        subnet = blue.subnet_id.apply(lambda _: "subnet-1")
        Cluster("green", {**small(openstack={"subnet": subnet}), "name": "b"})

    assert "blue/blockers" in run(program).before("green/b-work-1/port")


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (two(small("local"), small("local")), "name: the cluster 'blue' is called 'c' too"),
        (two(*named(small("local")), ("blue", "blue/2")), "would mix two clusters' records"),
        (two(*named(small("local", network={"nodes": "10.9.0.0/24"}))), "network.nodes: .* both are on this machine"),
        (two(*named(small(openstack={"router": "router-1"}))), "network.nodes: .* both are on the router router-1"),
        (two(*named(small("ssh"))), "pools.control.hosts.1: the cluster 'blue' has the host 192.0.2.11 port 22"),
        (two(*named(small("ssh"))), "ssh.vip: overlaps ssh.vip of the cluster 'blue'"),
        (
            two(*named(small("ssh", addons={"load_balancer": {"addresses": ["192.0.2.200/29"]}}))),
            "addons.load_balancer.addresses: overlaps addons.load_balancer.addresses of the cluster 'blue'",
        ),
        (two(*named(small("local", backups={"s3": S3}))), "backups.s3.folder: the cluster 'blue' has the folder"),
        (two(*named(small(api={"dns_name": "api.example.org"}))), "api.dns_name: the cluster 'blue' has"),
        (
            two(*named(small(control={"addresses": {"1": "10.0.0.20"}}, openstack={"subnet": "subnet-1"}))),
            "pools.control.addresses.1: the cluster 'blue' has the address 10.0.0.20",
        ),
        (
            two(
                small("local") | {"name": "a", "pools": {"b-c": {"role": "control-plane", "count": 1}}},
                small("local") | {"name": "a-b", "pools": {"c": {"role": "control-plane", "count": 1}}},
            ),
            "pools.c: the cluster 'blue' has the node name a-b-c-1 too",
        ),
    ],
)
def test_the_preview_refuses_what_would_collide(program, said):
    with pytest.raises(pulumi.RunError, match=said):
        run(program, preview=True)


def test_one_error_names_the_silent_nodes_of_both():
    reports = {}
    with mock.patch.object(pulumi.runtime.stack, "_wait_for_shutdown", lambda: asyncio.sleep(0)):
        unreachable.fail_at_the_end({"a-1": "a-1 is silent"}, reports)
        unreachable.fail_at_the_end({"b-1": "b-1 is silent"}, reports)
        with pytest.raises(pulumi.RunError, match="a-1 is silent\nb-1 is silent\na-1, b-1: left as before"):
            _sync_await(pulumi.runtime.stack._wait_for_shutdown())


def test_two_that_an_earlier_release_built_under_one_name_keep_it():
    """As in two regions, each named after the stack. A cluster's name cannot change."""
    state = {}
    for resource in ("blue", "green"):
        state |= run(lambda: Cluster(resource, small())).state  # noqa: B023
    built = SimpleNamespace(state=state)
    done = run(two(small(), small()), after=built, preview=True)
    assert {"blue/c-work-1/server", "green/c-work-1/server"} <= done.requests.keys()
    for resources in (("blue", "new"), ("new", "blue")):
        with pytest.raises(pulumi.RunError, match="is called 'c' too"):
            run(two(small(), small(), resources), after=built, preview=True)
    with pytest.raises(pulumi.RunError, match=r"^api.dns_name: the cluster 'blue' has"):
        run(two(*[small(api={"dns_name": "api.example.org"})] * 2), after=built, preview=True)


def test_what_both_have_in_the_state_is_not_refused_and_a_new_collision_is():
    """As at two sites with the same private addresses, which an earlier release built."""

    def site(name, vip="192.0.2.5", balancer="192.0.2.200/29", **more):
        addons = {"load_balancer": {"addresses": [balancer]}}
        return small("ssh", ssh={"vip": vip}, addons=addons, backups={"s3": S3 | more}) | {"name": name}

    blue, green = (run(lambda: Cluster(it, site(name))).state for it, name in (("blue", "a"), ("green", "b")))  # noqa: B023
    built = SimpleNamespace(state=blue | green)
    done = run(two(site("a"), site("b")), after=built, preview=True)
    assert {"blue/a-work-1/join", "green/b-work-1/join"} <= done.requests.keys()
    with pytest.raises(pulumi.RunError, match=r"^addons.load_balancer.addresses: overlaps [^\n]*$"):
        run(two(site("a"), site("b", balancer="192.0.2.200/30")), after=built, preview=True)
    with pytest.raises(pulumi.RunError, match=r"^backups.s3.folder: [^\n]*$"):
        run(two(site("a", folder="g"), site("b", folder="g")), after=built, preview=True)
    for state in (blue, green):
        with pytest.raises(pulumi.RunError, match=r"(?s)has the host 192.0.2.11 .*ssh.vip: overlaps ssh.vip"):
            run(two(site("a"), site("b")), after=SimpleNamespace(state=state), preview=True)
