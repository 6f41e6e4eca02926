from dataclasses import replace
from ipaddress import IPv4Network

import pytest

from kubewright import spec as cluster_file
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Observed, Refusal
from kubewright.lifecycle.openstack import plan
from kubewright.spec.record import recorded
from kubewright.state.cloud import Entry, FloatingIp, Image, Network, PoolSubnet, Quota, Subnet, Thing
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.servers import CLUSTER, CLUSTER_ID, CONTACTED, Server
from tests.unit.lifecycle.simulator import World
from tests.unit.lifecycle.states import CLOUD, ID

WORKERS = {"c-work-1", "c-work-2"}


def cluster(work=None, control=None, **openstack):
    pools = {
        "control": {"role": "control-plane", "count": 1, "flavor": "small", **(control or {})},
        "work": {"role": "worker", "count": 2, "flavor": "small", **(work or {})},
    }
    settings = {"external_network": "public", "image": "debian-13", **openstack}
    return cluster_file.from_mapping({"openstack": settings, "pools": pools}, "c")


def built(spec):
    """The state and the cloud's servers once the spec is built."""
    world = World().up(spec)
    return world.prior, replace(CLOUD, live=[machine.server for machine in world.machines.values()])


def planned(spec, prior, facts):
    decision = decide(spec, prior, Observed(recorded(spec), cloud=facts))
    assert not isinstance(decision, Refusal), str(decision)
    return decision.machines.cloud


def replaced_by(spec, prior, facts):
    actions = decide(spec, prior, Observed(recorded(spec), cloud=facts)).effects.actions
    return {each.node for each in actions if each.effect.action == "replaced"}


def refusal(spec, prior, facts):
    return "\n".join(decide(spec, prior, Observed(recorded(spec), cloud=facts)).reasons)


def further(cidr, has_gateway):
    subnet = Subnet("s", "s", "n", IPv4Network(cidr), has_gateway=has_gateway)
    return {"work": [PoolSubnet(Network("n", "n"), subnet, True)]}


def never_contacted(prior, names):
    bare = {name: NodeState(prior.nodes[name].machine_id, server=prior.servers[name]) for name in names}
    return replace(prior, nodes=prior.nodes | bare, bootstrap=None)


def test_a_cluster_that_stands_needs_no_image_flavor_or_quota():
    prior, facts = built(cluster())
    assert plan.unsettled(cluster(), prior, facts.live, {}) == []
    full = dict.fromkeys(("instances", "port", "floatingip", "security_group_rule", "server_groups"), Quota(1, 9))
    again = planned(cluster(), prior, replace(facts, images={}, flavors=None, quotas=full))
    assert not again.fresh and not again.warnings
    assert again.resolved_servers == {name: record.resolved for name, record in prior.servers.items()}


@pytest.mark.parametrize(
    ("change", "replaced"),
    [
        ({"image": "flatcar"}, WORKERS),
        ({"flavor": "large"}, WORKERS),
        ({"zones": ["b"]}, WORKERS),
        ({"boot_volume": {"size": 30}}, WORKERS),
        ({"login_user": "ops"}, WORKERS),
        ({"replace": {"2": 1}}, {"c-work-2"}),
        ({"zones": ["a", "b"]}, set()),
        ({"image": "d13", "flavor": "s", "login_user": "debian"}, set()),
        ({"count": 3}, set()),
    ],
)
def test_what_replaces_a_server(change, replaced):
    prior, facts = built(cluster())
    decided = planned(cluster(change), prior, facts)
    assert replaced_by(cluster(change), prior, facts) == replaced
    assert {name for name, server in decided.resolved_servers.items() if server.succeeds} == replaced


def test_the_new_name_of_the_same_image_replaces_nothing():
    prior, facts = built(cluster())
    decided = planned(cluster(image="old"), prior, replace(facts, images={"old": Image("d13", "old")}))
    assert not decided.fresh and decided.resolved_servers["c-work-1"].image == "old"


def test_a_new_image_under_the_old_name_reaches_new_nodes_only():
    prior, facts = built(cluster())
    facts = replace(facts, images={"debian-13": Image("newer", "debian-13")})
    resolved = planned(cluster({"count": 3}), prior, facts).resolved_servers
    assert [resolved[f"c-work-{key}"].image_id for key in "123"] == ["d13", "d13", "newer"]


def test_a_node_that_lost_its_server_counts_as_replaced():
    prior, facts = built(cluster())
    del prior.cloud_ids["c-work-1/server"]
    prior.nodes["c-work-1"] = replace(prior.nodes["c-work-1"], machine_id=None, server=None)
    assert replaced_by(cluster(), prior, facts) == {"c-work-1"}


def test_a_server_in_error_is_replaced_only_if_it_never_answered():
    prior, facts = built(cluster())
    facts = replace(facts, live=[replace(server, status="ERROR") for server in facts.live])
    assert replaced_by(cluster(), never_contacted(prior, WORKERS), facts) == WORKERS
    reached = [replace(server, metadata={**server.metadata, CONTACTED: "yes"}) for server in facts.live]
    assert not replaced_by(cluster(), never_contacted(prior, prior.nodes), replace(facts, live=reached))


def test_a_deleted_port_replaces_its_server_only_when_the_file_says_so():
    prior, facts = built(cluster())
    del prior.cloud_ids["c-work-1/port"]
    assert "c-work-1: its port was deleted" in refusal(cluster(), prior, facts)
    assert replaced_by(cluster({"replace": {"1": 1}}), prior, facts) == {"c-work-1"}


def test_the_bastion_outlasts_the_nodes_behind_it():
    three, controllers = {"count": 3}, {"c-control-1", "c-control-2", "c-control-3"}
    assert replaced_by(cluster(control=three, image="flatcar"), *built(cluster(control=three))) == controllers | WORKERS
    prior, facts = built(cluster())
    assert replaced_by(cluster(bastion={"flavor": "large"}), prior, facts) == {"c-bastion"}
    assert "same run" in refusal(cluster({"count": 1}, bastion={"flavor": "large"}), prior, facts)


def test_new_nodes_fill_the_emptiest_zone_and_old_ones_stay():
    prior, facts = built(cluster({"zones": ["a", "b"], "count": 3}))
    decided = planned(cluster({"zones": ["c", "b", "a"], "count": 5}), prior, facts)
    assert [decided.resolved_servers[f"c-work-{key}"].zone for key in "12345"] == ["a", "b", "a", "c", "c"]


def test_a_large_pool_gets_several_server_groups_unless_the_rule_is_hard():
    facts = replace(CLOUD, quotas={"server_group_members": Quota(10)})
    resolved = planned(cluster({"count": 12}), PriorState(), facts).resolved_servers
    groups = [resolved[f"c-work-{key}"].group for key in range(1, 13)]
    assert groups == ["soft/pool-work/1"] * 10 + ["soft/pool-work/2"] * 2
    assert "server_group_members" in refusal(cluster({"count": 12}, anti_affinity="hard"), PriorState(), facts)


def test_another_policy_applies_to_new_servers_only():
    prior, facts = built(cluster())
    decided = planned(cluster({"count": 3}, anti_affinity="hard"), prior, facts)
    assert decided.fresh == {"c-work-3"}
    assert [decided.resolved_servers[f"c-work-{key}"].group for key in "23"] == ["soft/pool-work/1", "hard/pool-work/1"]


def test_quota_is_held_against_what_the_change_adds():
    prior, facts = built(cluster())
    facts = replace(facts, quotas={"instances": Quota(5, 4), "cores": Quota(9, 4), "volumes": Quota(10, 9)})
    assert "c-work-3" in planned(cluster({"count": 3}), prior, facts).resolved_servers
    assert refusal(cluster({"count": 4}), prior, facts).startswith("quota instances: this change adds 2, and 4 of 5")
    assert refusal(cluster({"flavor": "large"}), prior, facts).startswith("quota cores: this change adds 6,")
    assert refusal(cluster({"boot_volume": {"size": 20}}), prior, facts).startswith(
        "quota volumes: this change adds 2,"
    )


def test_leftovers_do_not_count_against_the_run_that_removes_them():
    prior, facts = built(cluster())
    facts = replace(facts, quotas={"instances": Quota(5, 5), "port": Quota(8, 8)})
    assert len(refusal(cluster({"count": 3}), prior, facts).splitlines()) == 2
    leftover = Server("left", "c-work-3", {CLUSTER_ID: ID, CLUSTER: "c"})
    things = [Thing("network", "network"), Thing("instances", "left"), Thing("port", "its")]
    facts = replace(facts, live=[*facts.live, leftover], things=things)
    assert "c-work-3" in planned(cluster({"count": 3}), prior, facts).resolved_servers


def test_servers_of_another_state_are_refused():
    _, facts = built(cluster())
    assert "did not make: c-bastion, c-control-1" in refusal(cluster(), PriorState(), facts)
    assert "did not make" in refusal(cluster(), PriorState("someone"), facts)
    neighbours = [Server("1", "c-2-work-1", {CLUSTER_ID: "other", CLUSTER: "c-2"}), Server("2", "c-database", {})]
    assert planned(cluster(), PriorState(), replace(CLOUD, live=neighbours)).resolved_servers


def test_an_outdated_state_does_not_take_a_successor_for_a_leftover():
    prior, facts = built(cluster())
    facts = replace(facts, live=[replace(facts.live[0], id="successor"), *facts.live[1:]])
    assert "state is older than the cluster" in refusal(cluster(), prior, facts)


def test_the_project_and_network_cannot_move_under_the_machines():
    prior, facts = built(cluster())
    moved = replace(facts, project="other", site=replace(facts.site, cidr=IPv4Network("10.1.0.0/24")))
    assert [line.split(":")[0] for line in refusal(cluster(), prior, moved).splitlines()] == [
        "the project",
        "network.nodes",
    ]


def test_a_state_that_a_refresh_emptied_builds_nothing_in_another_project():
    prior, _ = built(cluster())
    nodes = {name: replace(node, machine_id=None, server=None) for name, node in prior.nodes.items()}
    said = refusal(cluster(), replace(prior, nodes=nodes, cloud_ids={}), replace(CLOUD, project="other", things=[]))
    assert said.startswith("the project: cannot change")


def test_the_cloud_tells_where_a_cluster_is_whatever_was_recorded():
    prior, facts = built(cluster())
    assert "nothing that the state records is in the project" in refusal(cluster(), prior, replace(CLOUD, things=[]))
    there = replace(facts, project="other", things=[Thing("instances", prior.servers["c-work-1"].id)])
    assert planned(cluster(), prior, there).immutable["the project"] == "other"


def test_every_error_comes_at_once_and_once():
    spec = cluster({"flavor": "huge", "zones": ["z"], "security_groups": ["web"]})
    facts = replace(CLOUD, security_groups=[], problems=["openstack.router: no"], quotas={"floatingip": Quota(1)})
    assert [line.split(":")[0] for line in refusal(spec, PriorState(), facts).splitlines()] == [
        "openstack.router",
        "pools.work.flavor",
        "pools.work.zones",
        "pools.work.security_groups",
        "quota floatingip",
    ]


@pytest.mark.parametrize(
    ("work", "facts", "said"),
    [
        ({"addresses": {"1": "10.0.0.2"}}, {}, "use one from 10.0.0.10 to 10.0.0.254"),
        ({"addresses": {"1": "10.0.0.20"}}, {"taken": {"10.0.0.20": Entry("p", "db")}}, "the port db (p) has"),
        ({"address_pairs": ["10.0.0.9/32"]}, {"lacks": ["allowed-address-pairs"]}, "remove `address_pairs`"),
        ({}, {"lacks": ["security-group"]}, "has no security groups"),
        ({}, {"api_floating_ip": FloatingIp("f", "192.0.2.1", "ext", "theirs")}, "the port theirs has 192.0.2.1"),
        ({"networks": [{"network": "n"}]}, {"pool_subnets": further("10.8.0.0/24", True)}, "second default route"),
        (
            {"networks": [{"network": "n"}]},
            {"pool_subnets": further("10.96.0.0/24", False)},
            "overlaps network.services",
        ),
    ],
)
def test_ports_that_cannot_work_are_refused(work, facts, said):
    assert said in refusal(cluster(work), PriorState(), replace(CLOUD, **facts))
