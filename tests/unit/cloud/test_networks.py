from ipaddress import IPv4Address, IPv4Network

import pytest

from kubewright import spec as cluster_file
from kubewright.backends.openstack import lookups
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import networks
from kubewright.render import security_groups
from kubewright.state.cloud import Network, Router, Site, Subnet

NETWORK, PUBLIC = Network("n", "office"), Network("x", "public")
ONE = Subnet("s1", "one", "n", IPv4Network("10.1.0.0/24"))
TWO = Subnet("s2", "two", "n", IPv4Network("10.2.0.0/24"))
ELSEWHERE = Subnet("s3", "one", "other", IPv4Network("10.3.0.0/24"))


def cluster(openstack, ranges=None, **pools):
    pools = {"control": {"role": "control-plane"}, **pools}
    return cluster_file.from_mapping(
        {
            "openstack": {"external_network": "public", "image": "debian", **openstack},
            "network": ranges or {},
            "pools": {name: {"count": 1, "flavor": "f", **pool} for name, pool in pools.items()},
        },
        "c",
    )


def test_an_existing_subnet_is_chosen_by_name_range_or_being_alone():
    subnets = [ONE, TWO, ELSEWHERE]
    assert lookups.choose_subnet(cluster({"network": "office", "subnet": "one"}), NETWORK, subnets) == ONE
    assert lookups.choose_subnet(cluster({"network": "office"}, {"nodes": "10.2.0.0/24"}), NETWORK, subnets) == TWO
    assert lookups.choose_subnet(cluster({"network": "office"}), NETWORK, [ONE, ELSEWHERE]) == ONE
    with pytest.raises(Failure, match=r"one \(10.1.0.0/24\), two"):
        lookups.choose_subnet(cluster({"network": "office"}), NETWORK, subnets)
    with pytest.raises(Failure, match="has no IPv4 subnet"):
        lookups.choose_subnet(cluster({"network": "office"}), NETWORK, [ELSEWHERE])
    with pytest.raises(Failure, match=r"existing subnet is 10\.2\.0\.0/24"):
        lookups.choose_subnet(cluster({"subnet": "two"}, {"nodes": "10.9.0.0/24"}), None, subnets)


@pytest.mark.parametrize(
    ("access", "site", "attached", "said"),
    [
        ("routed", Site(ONE.cidr), None, "a new network has none"),
        ("bastion", Site(ONE.cidr, PUBLIC, router=Router("r", "edge")), None, "has no gateway on 'public'"),
        ("bastion", Site(ONE.cidr, PUBLIC, NETWORK, ONE), [], "is on no router"),
        ("bastion", Site(ONE.cidr, PUBLIC, NETWORK, ONE, Router("r", "edge", "x")), ["q"], "is not on the subnet"),
        ("bastion", Site(ONE.cidr, PUBLIC, NETWORK, ONE), None, None),
        ("routed", Site(ONE.cidr, None, NETWORK, ONE), [], None),
    ],
)
def test_nodes_that_nobody_could_reach_are_refused(access, site, attached, said):
    problems = list(networks.unreachable(cluster({"access": access}), site, attached))
    assert [said in problem for problem in problems] == ([True] if said else [])


def test_ranges_must_avoid_the_subnet_its_resolvers_and_the_cloud():
    subnet = Subnet("s", "s", "n", IPv4Network("10.244.7.0/24"), (IPv4Address("10.96.0.53"),))
    endpoints = {IPv4Address("10.244.9.9"): "identity", IPv4Address("10.0.0.5"): "compute"}
    pods, services = networks.overlaps(cluster({"subnet": "s"}), Site(subnet.cidr, subnet=subnet), endpoints)
    assert "identity endpoint 10.244.9.9 and the nodes' subnet 10.244.7.0/24" in pods
    assert "resolver 10.96.0.53" in services
    assert "network.nodes" in list(networks.overlaps(cluster({}), Site(IPv4Network("10.0.0.0/24")), endpoints))[-1]


def admitted(spec, role, port):
    groups = security_groups.groups_of(spec, role, None)
    rules = [rule for rule in security_groups.rules(spec, ONE.cidr) if rule.group in groups and rule.protocol == "tcp"]
    return {str(rule.source) for rule in rules if rule.bounds[0] <= port <= rule.bounds[1]}


def test_each_role_admits_only_who_needs_it():
    spec = cluster({"ssh_cidrs": ["192.0.2.0/24"], "api_cidrs": ["198.51.100.0/24"]}, data={"role": "etcd"})
    assert admitted(spec, "bastion", 22) == {"192.0.2.0/24"}
    assert all(admitted(spec, role, 22) == {"bastion"} for role in ("control-plane", "worker", "etcd"))
    assert admitted(spec, "control-plane", 6443) == {"198.51.100.0/24", str(ONE.cidr)}
    assert admitted(spec, "etcd", 2379) == {"etcd", "control-plane"}
    assert admitted(spec, "etcd", 2380) == {"etcd"}
    assert admitted(spec, "worker", 10250) == {"nodes"}
    assert not admitted(spec, "control-plane", 2379) | admitted(spec, "worker", 6443)
    assert admitted(cluster({}), "control-plane", 2380) == {"control-plane"}


def test_rules_that_neutron_holds_equal_are_one():
    extra = [
        {"cidr": "10.0.0.0/8", **ports} for ports in ({"ports": "80"}, {"ports": "80-80"}, {"ports": "1-65535"}, {})
    ]
    spec = cluster({}, web={"role": "worker", "security_rules": extra})
    assert [rule.ports for rule in security_groups.rules(spec, ONE.cidr) if rule.group == "pool-web"] == ["80", ""]
