from dataclasses import replace
from ipaddress import IPv4Network

import pytest

from kubewright import spec as cluster_file
from kubewright.backends.openstack.owned import Thing
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import plan
from kubewright.lifecycle.openstack.images import Flavor, Image
from kubewright.lifecycle.openstack.networks import Network, Site
from kubewright.lifecycle.openstack.plan import Facts, Past
from kubewright.lifecycle.openstack.quota import Quota
from kubewright.lifecycle.openstack.servers import CLUSTER, CONTACTED, OWNER, Server

FACTS = Facts(
    "project",
    site=Site(IPv4Network("10.0.0.0/24"), Network("ext", "public")),
    images={"debian-13": Image("d13", "debian-13"), "flatcar": Image("fc", "flatcar")},
    flavors=[Flavor("s", "small", 1, 2048, 20), Flavor("l", "large", 4, 8192, 80)],
    zones=["a", "b", "c"],
)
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
    first = plan.decide(spec, Past(), FACTS)
    resources = {
        name: {"id": name} for name, _ in plan._parts(spec, first.site, first.access, first.wishes, first.builds)
    }
    live = []
    for name, build in first.builds.items():
        metadata = {OWNER: "me", CLUSTER: "c", **build.metadata()}
        resources[f"{name}/server"] = {"id": f"id-{name}", "metadata": metadata, "availabilityZone": "a"}
        live.append(Server(f"id-{name}", name, metadata, cores=1, ram=2048))
    return Past("me", resources, set(first.builds), first.lasting), replace(FACTS, live=live)


def refusal(spec, past, facts):
    with pytest.raises(Failure) as refused:
        plan.decide(spec, past, facts)
    return str(refused.value)


def test_a_cluster_that_stands_needs_no_image_flavor_or_quota():
    past, facts = built(cluster())
    assert plan.unsettled(cluster(), past, facts.live) == []
    full = dict.fromkeys(("instances", "port", "floatingip", "security_group_rule", "server_groups"), Quota(1, 9))
    again = plan.decide(cluster(), past, replace(facts, images={}, flavors=None, quotas=full))
    assert not again.replaced and not again.warnings
    assert again.builds == {name: record.build for name, record in past.records.items()}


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
    past, facts = built(cluster())
    decided = plan.decide(cluster(change), past, facts)
    assert decided.replaced == replaced
    assert {name for name, build in decided.builds.items() if build.succeeds} == replaced


def test_the_new_name_of_the_same_image_replaces_nothing():
    past, facts = built(cluster())
    decided = plan.decide(cluster(image="old"), past, replace(facts, images={"old": Image("d13", "old")}))
    assert not decided.replaced and decided.builds["c-work-1"].image == "old"


def test_a_new_image_under_the_old_name_reaches_new_nodes_only():
    past, facts = built(cluster())
    facts = replace(facts, images={"debian-13": Image("newer", "debian-13")})
    builds = plan.decide(cluster({"count": 3}), past, facts).builds
    assert [builds[f"c-work-{key}"].image_id for key in "123"] == ["d13", "d13", "newer"]


def test_a_node_that_lost_its_server_counts_as_replaced():
    past, facts = built(cluster())
    past = replace(past, resources={name: held for name, held in past.resources.items() if name != "c-work-1/server"})
    assert plan.decide(cluster(), past, facts).replaced == {"c-work-1"}


def test_a_server_in_error_is_replaced_only_if_it_never_answered():
    past, facts = built(cluster())
    facts = replace(facts, live=[replace(server, status="ERROR") for server in facts.live])
    assert plan.decide(cluster(), replace(past, contacted=past.contacted - WORKERS), facts).replaced == WORKERS
    reached = [replace(server, metadata={**server.metadata, CONTACTED: "yes"}) for server in facts.live]
    assert not plan.decide(cluster(), replace(past, contacted=()), replace(facts, live=reached)).replaced


def test_a_deleted_port_replaces_its_server_only_when_the_file_says_so():
    past, facts = built(cluster())
    past = replace(past, resources={name: held for name, held in past.resources.items() if name != "c-work-1/port"})
    assert "c-work-1: its port was deleted" in refusal(cluster(), past, facts)
    assert plan.decide(cluster({"replace": {"1": 1}}), past, facts).replaced == {"c-work-1"}


def test_the_bastion_outlasts_the_nodes_behind_it():
    past, facts = built(cluster())
    assert plan.decide(cluster(image="flatcar"), past, facts).replaced == {"c-control-1", *WORKERS}
    assert plan.decide(cluster(bastion={"flavor": "large"}), past, facts).replaced == {"c-bastion"}
    assert "same run" in refusal(cluster({"count": 1}, bastion={"flavor": "large"}), past, facts)


def test_new_nodes_fill_the_emptiest_zone_and_old_ones_stay():
    past, facts = built(cluster({"zones": ["a", "b"], "count": 3}))
    decided = plan.decide(cluster({"zones": ["c", "b", "a"], "count": 5}), past, facts)
    assert [decided.builds[f"c-work-{key}"].zone for key in "12345"] == ["a", "b", "a", "c", "c"]


def test_a_large_pool_gets_several_server_groups_unless_the_rule_is_hard():
    facts = replace(FACTS, quotas={"server_group_members": Quota(10)})
    builds = plan.decide(cluster({"count": 12}), Past(), facts).builds
    groups = [builds[f"c-work-{key}"].group for key in range(1, 13)]
    assert groups == ["soft/pool-work/1"] * 10 + ["soft/pool-work/2"] * 2
    assert "server_group_members" in refusal(cluster({"count": 12}, anti_affinity="hard"), Past(), facts)


def test_another_policy_applies_to_new_servers_only():
    past, facts = built(cluster())
    decided = plan.decide(cluster({"count": 3}, anti_affinity="hard"), past, facts)
    assert not decided.replaced
    assert [decided.builds[f"c-work-{key}"].group for key in "23"] == ["soft/pool-work/1", "hard/pool-work/1"]


def test_quota_is_held_against_what_the_change_adds():
    past, facts = built(cluster())
    facts = replace(facts, quotas={"instances": Quota(5, 4), "cores": Quota(9, 4), "volumes": Quota(10, 9)})
    assert "c-work-3" in plan.decide(cluster({"count": 3}), past, facts).builds
    assert refusal(cluster({"count": 4}), past, facts).startswith("quota instances: this change adds 2, and 4 of 5")
    assert refusal(cluster({"flavor": "large"}), past, facts).startswith("quota cores: this change adds 6,")
    assert refusal(cluster({"boot_volume": {"size": 20}}), past, facts).startswith("quota volumes: this change adds 2,")


def test_leftovers_do_not_count_against_the_run_that_removes_them():
    past, facts = built(cluster())
    facts = replace(facts, quotas={"instances": Quota(5, 5), "port": Quota(8, 8)})
    assert len(refusal(cluster({"count": 3}), past, facts).splitlines()) == 2
    leftover = Server("left", "c-work-3", {OWNER: "me", CLUSTER: "c"})
    facts = replace(facts, live=[*facts.live, leftover], leftovers=[Thing("instances", "left"), Thing("port", "its")])
    assert "c-work-3" in plan.decide(cluster({"count": 3}), past, facts).builds


def test_servers_of_another_state_are_refused():
    _, facts = built(cluster())
    assert "did not make: c-bastion, c-control-1" in refusal(cluster(), Past(), facts)
    assert "did not make" in refusal(cluster(), Past("someone"), facts)
    neighbours = [Server("1", "c-2-work-1", {OWNER: "other", CLUSTER: "c-2"}), Server("2", "c-database", {})]
    assert plan.decide(cluster(), Past(), replace(FACTS, live=neighbours)).builds


def test_an_outdated_state_does_not_take_a_successor_for_a_leftover():
    past, facts = built(cluster())
    facts = replace(facts, live=[replace(facts.live[0], id="successor"), *facts.live[1:]])
    assert "state is older than the cluster" in refusal(cluster(), past, facts)


def test_the_ground_cannot_move_under_the_machines():
    past, facts = built(cluster())
    moved = replace(facts, project="other", site=replace(facts.site, cidr=IPv4Network("10.1.0.0/24")))
    assert [line.split(":")[0] for line in refusal(cluster(), past, moved).splitlines()] == [
        "the project",
        "network.nodes",
    ]


def test_a_state_that_a_refresh_emptied_builds_nothing_in_another_project():
    past, _ = built(cluster())
    said = refusal(cluster(), replace(past, resources={}), replace(FACTS, project="other", things=[]))
    assert said.startswith("the project: cannot change")


def test_the_cloud_tells_where_a_cluster_is_whatever_was_recorded():
    past, facts = built(cluster())
    assert "nothing that the state records is in the project" in refusal(cluster(), past, replace(FACTS, things=[]))
    there = replace(facts, project="other", things=[Thing("instances", "id-c-work-1")])
    assert plan.decide(cluster(), past, there).lasting["the project"] == "other"


def test_every_error_comes_at_once_and_once():
    spec = cluster({"flavor": "huge", "zones": ["z"], "security_groups": ["web"]})
    facts = replace(FACTS, security_groups=[], problems=["openstack.router: no"], quotas={"floatingip": Quota(1)})
    assert [line.split(":")[0] for line in refusal(spec, Past(), facts).splitlines()] == [
        "openstack.router",
        "pools.work.flavor",
        "pools.work.zones",
        "pools.work.security_groups",
        "quota floatingip",
    ]
