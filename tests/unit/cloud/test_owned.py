from types import SimpleNamespace

import pytest

from kubewright.backends.openstack import lookups, owned
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import leftovers, quota
from kubewright.state.servers import CLUSTER, CONTACTED, ResolvedServer, Server

NEW = ResolvedServer(tags_contact="yes").metadata()
JOINED, RELEASED = {**NEW, CONTACTED: "yes"}, {}


def port(name, device="", shares=(), groups=()):
    pairs = [{"ip_address": each} for each in shares]
    addresses = [{"ip_address": f"address of {name}"}]
    return SimpleNamespace(
        id=name,
        name=name,
        device_id=device,
        fixed_ips=addresses,
        allowed_address_pairs=pairs,
        security_group_ids=groups,
    )


def cloud(node=JOINED, other=NEW, tags=()):
    """A controller with a VIP, and a second server."""
    listed = {
        "port": [
            port("node-port", "node", ["address of vip"], ["applied"]),
            port("other-port", "other"),
            port("vip"),
            port("spare"),
        ],
        "floatingip": [
            SimpleNamespace(id=f"to-{target}", floating_ip_address="192.0.2.1", port_id=target, tags=tags)
            for target in ("node-port", "other-port", "vip", "balancer")
        ],
        "security_group": [SimpleNamespace(id=name, name=name) for name in ("applied", "empty")],
        "server_groups": [SimpleNamespace(id=f"with-{each}", name="", member_ids=[each]) for each in ("node", "other")],
        "network": [SimpleNamespace(id="network", name="c")],
        "router": [],
        "security_group_rule": [SimpleNamespace(id="rule")],
    }
    return list(owned.judged([Server("node", "c-1", node), Server("other", "c-2", other)], listed))


def without(things, *lacking):
    return [thing.id for thing in leftovers.of(things, {thing.id for thing in things} - set(lacking))]


@pytest.mark.parametrize("node", [JOINED, RELEASED])
@pytest.mark.parametrize("left", ["other", "other-port", "spare", "to-other-port", "empty", "with-other", "rule"])
def test_what_no_node_ever_used_is_a_leftover(node, left):
    assert without(cloud(node), left) == [left]


@pytest.mark.parametrize("node", [JOINED, RELEASED])
@pytest.mark.parametrize("lost", ["node", "node-port", "vip", "applied", "with-node", "network"])
def test_what_a_node_may_use_is_refused_by_name(node, lost):
    with pytest.raises(Failure, match=rf"(?s)state has lost .*\b{lost}\b.*pulumi stack import") as refusal:
        without(cloud(node), lost, "spare")
    assert "spare" not in str(refusal.value)


@pytest.mark.parametrize("address", ["to-node-port", "to-vip", "to-balancer"])
def test_a_floating_ip_is_a_leftover_only_if_it_would_have_been_tagged_and_is_not(address):
    assert without(cloud(), address) == [address]
    for things in (cloud(tags=[owned.USED]), cloud(RELEASED)):
        with pytest.raises(Failure, match="parts of a live cluster"):
            without(things, address)


def test_with_no_node_there_is_no_cluster_to_lose():
    things = cloud(NEW)
    assert len(leftovers.of(things, ())) == len(things)
    leftovers.refuse_while_nodes_remain(things)


@pytest.mark.parametrize("node", [JOINED, RELEASED])
def test_a_destroy_stops_at_a_server_that_may_have_joined(node):
    with pytest.raises(Failure, match=r"the server c-1 \(node\)\nGo back"):
        leftovers.refuse_while_nodes_remain(cloud(node))


def test_a_renamed_server_is_found_and_one_that_nova_still_lists_as_deleted_is_not():
    listed = [
        SimpleNamespace(id=name, name=name, metadata=held, status=status, flavor=SimpleNamespace(vcpus=1, ram=1))
        for name, held, status in (("renamed", {CLUSTER: "c"}, "ACTIVE"), ("c-1", {}, "DELETED"), ("d-1", {}, "ACTIVE"))
    ]
    nova = SimpleNamespace(compute=SimpleNamespace(servers=lambda: listed))
    assert [each.name for each in lookups.servers(nova, "c")] == ["renamed"]


def test_reservations_count_as_used_and_a_negative_limit_is_none():
    details = {"id": "p", "volumes": {"limit": 10, "in_use": 8, "reserved": 1}, "port": {"limit": -1, "used": 5}}
    (problem,) = quota.shortfalls({"volumes": 2, "port": 900, "router": 1}, lookups.quotas_of(details))
    assert "adds 2, and 9 of 10" in problem and problem.endswith("raised to 11")
