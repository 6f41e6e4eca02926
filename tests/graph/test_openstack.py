"""The whole graph on the OpenStack back end, with a made-up cloud."""

import copy
import functools
import itertools
import json
import re
from dataclasses import replace
from ipaddress import IPv4Network
from pathlib import Path
from unittest import mock

import pytest
from pulumi.runtime import rpc

from kubewright.components import cluster
from kubewright.state.cloud import Access, Network, Quota, Site, Subnet, Thing
from tests.graph.mocks import in_clear, inner, outer, up, value
from tests.graph.samples import CLOUD, cluster_file

# The SDK warns of its deprecated resources on import.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

MODES = list(itertools.product(("bastion", "floating-ips", "routed"), ("octavia", "vip", "direct")))


def build(openstack=None, work=None, addons=None, **more):
    """The run also has the back end's `infrastructure`."""
    file = cluster_file("openstack", workers=(1,), api={"dns_name": "api.example.org"}, addons=addons or {})
    file["openstack"] |= openstack or {}
    file["pools"]["work"] |= work or {}
    with mock.patch.object(cluster, "Pki", wraps=cluster.Pki) as pki:
        run = up(file, **more)
    run.infrastructure = pki.call_args.args[1]
    return run


@functools.cache
def built(access="bastion", endpoint="octavia"):
    return build({"access": access, "api_endpoint": endpoint})


def in_cloud(graph):
    return {name for name, request in graph.requests.items() if request.type.startswith("openstack:")}


@pytest.mark.parametrize(("access", "endpoint"), MODES)
def test_every_mode_has_a_way_in_and_names_it(access, endpoint):
    graph = built(access, endpoint)
    found = graph.infrastructure
    address, holder = value(found.api_address), "c-control-1" if endpoint == "direct" else "api"
    port = f"{holder}/{'load-balancer' if endpoint == 'octavia' else 'port'}"
    assert address == (inner(port) if access == "routed" else outer(f"{holder}/floating-ip"))
    controllers = [machine for name, machine in found.machines.items() if "control" in name]
    named = {value(each) for each in (*found.api_addresses, *(machine.address for machine in controllers))}
    to_api = {outer(name) for name in graph.of("FloatingIp") if name.startswith(("api", "c-control"))}
    assert {address, *to_api} <= named
    bastion = outer("c-bastion/floating-ip") if access == "bastion" else None
    for name in found.machines:
        target = graph.arguments(f"{name}/contact")["target"]
        assert target["host"] == (outer(f"{name}/floating-ip") if access == "floating-ips" else inner(f"{name}/port"))
        assert (target["bastion"] and target["bastion"]["host"]) == bastion
    assert (found.bastion and value(found.bastion.target["host"])) == bastion
    assert bool(graph.of("FloatingIp")) == (access != "routed")
    assert bool(graph.of("LoadBalancer")) == (endpoint == "octavia")
    assert (found.vip is not None) == (endpoint == "vip")


@pytest.mark.parametrize(("access", "endpoint"), MODES)
def test_quota_is_counted_under_the_names_that_are_made(access, endpoint):
    graph = built(access, endpoint)
    kinds = ("port", "floatingip", "security_group", "security_group_rule", "server_groups", "network", "router")
    full = replace(CLOUD, quotas=dict.fromkeys(kinds, Quota(0)))
    again = build({"access": access, "api_endpoint": endpoint}, after=graph, cloud=full)
    assert again.inputs == graph.inputs


def test_controllers_may_hold_the_vip_and_speak_vrrp():
    graph = built(endpoint="vip")
    assert graph["c-control-2/port"]["allowedAddressPairs"] == [{"ipAddress": value(graph.infrastructure.vip)}]
    assert not graph["c-work-1/port"]["allowedAddressPairs"]
    assert graph["rule/control-plane/112-all-from-control-plane"]["remoteGroupId"] == "control-plane/security-group"
    assert graph["api/floating-ip"]["portId"] == "api/port"


def test_the_balancer_suits_the_provider_that_the_cloud_chose():
    settings = {"api_cidrs": ["192.0.2.0/24"]}
    ovn, amphora = build(settings), build(settings, balancer_provider="amphora")
    assert (ovn["api/pool"]["lbMethod"], amphora["api/pool"]["lbMethod"]) == ("SOURCE_IP_PORT", "LEAST_CONNECTIONS")
    assert not {"allowedCidrs", "timeoutClientData"} & set(ovn["api/listener"])
    assert amphora["api/listener"]["allowedCidrs"] == ["10.0.0.0/24", "192.0.2.0/24"]
    assert amphora["api/listener"]["timeoutClientData"] > 50_000
    assert len(ovn.of("Member")) == 3
    assert (amphora["api/monitor"]["type"], amphora["api/monitor"]["urlPath"]) == ("HTTPS", "/readyz")
    assert ovn["api/monitor"]["type"] == "TCP" and "urlPath" not in ovn["api/monitor"]


def test_a_server_is_frozen_until_the_file_replaces_it():
    first = built()
    server, request = first["c-work-1/server"], first.requests["c-work-1/server"]
    assert server["configDrive"] and rpc.is_rpc_secret(dict(request.object["userData"]))
    assert {"userData", "imageId", "flavorId"} <= set(request.ignoreChanges) and not request.replaceOnChanges

    second = build(work={"image": "flatcar", "boot_volume": {"size": 30}}, after=first)
    server, request = second["c-work-1/server"], second.requests["c-work-1/server"]
    assert {name for name in second.of("Instance") if second.requests[name].replaceOnChanges} == {"c-work-1/server"}
    assert request.deleteBeforeReplace and request.replaceOnChanges == ["metadata"] and not request.ignoreChanges
    assert server["metadata"] != first["c-work-1/server"]["metadata"]
    assert "c-control-3/join" in second.before("c-work-1/server")
    assert second["c-work-1/port"] == first["c-work-1/port"]
    assert "imageId" not in server
    assert (server["blockDevices"][0]["uuid"], server["blockDevices"][0]["deleteOnTermination"]) == ("fc", True)
    assert second.arguments("c-work-1/contact")["target"]["user"] == "core"


def test_no_address_waits_for_a_server():
    graph = built("floating-ips")
    for name in graph.of("Port") | graph.of("FloatingIp") | graph.of("Member"):
        assert not graph.before(name) & graph.of("Instance")
        assert "router-interface" in graph.before(name)


def test_whatever_may_be_left_over_is_tagged_and_has_a_sweep_before_it():
    graph = built()
    cloud = in_cloud(graph)
    cluster_id = graph.arguments("etcd-bootstrap")["cluster_id"]
    for name in cloud - {"router-interface"}:
        tags = (graph[name].get("description"), graph[name].get("name", "").split(" ")[-1])
        assert f"kubewright:{cluster_id}" in tags or graph[name]["metadata"]["kubewright_owner"] == cluster_id
    assert all("sweep/all" in graph.before(name) for name in cloud)
    attached = {"router-interface"}.union(*map(graph.of, ("Port", "Instance", "FloatingIp", "LoadBalancer")))
    assert all("sweep/attached" in graph.before(name) for name in attached)
    assert {"network", "subnet", "router"} | graph.of("SecGroup") <= graph.before("sweep/attached")
    assert "sweep/balancer" in graph.before("api/listener") and "api/load-balancer" in graph.before("sweep/balancer")
    assert "create" not in graph["sweep/all"]
    assert graph.arguments("sweep/all")["cluster_id"] == cluster_id


def test_a_destroys_steps_keep_their_order_when_a_refresh_has_dropped_the_clouds_resources():
    for earlier, later in (("sweep/all", "sweep/attached"), ("sweep/attached", "cluster-resources")):
        assert any(urn.endswith(f"/{earlier}") for urn in built().requests[later].dependencies)


def test_an_existing_subnet_is_used_as_it_is():
    subnet = Subnet("theirs", "office", "net", IPv4Network("10.7.0.0/24"))
    site = Site(subnet.cidr, CLOUD.site.external, Network("net", "office"), subnet)
    graph = build({"subnet": "office"}, cloud=replace(CLOUD, site=site))
    assert not graph.of("Network") | graph.of("Subnet") | graph.of("Router") | graph.of("RouterInterface")
    assert graph["c-work-1/port"]["fixedIps"] == [{"subnetId": "theirs"}]
    assert "sweep/attached" in graph.before("c-work-1/port")


def test_the_offline_plugin_has_every_token():
    source = (Path(__file__).parents[2] / "toolchain/go/plugins/openstack/main.go").read_text()
    used = {built().requests[name].type for name in in_cloud(built())}
    assert used and used <= set(re.findall(r'"(openstack:[^"]+)"', source))


def test_nothing_in_the_cloud_changes_before_the_workspace_or_the_leftovers_deletion():
    # The run that left them had made the cluster's id, and no more.
    begun = replace(built(), state={urn: each for urn, each in built().state.items() if urn.endswith("/identity")})
    graph = build(after=begun, cloud=replace(CLOUD, things=[Thing("port", "1", "c-work-2")]))
    assert [each["id"] for each in graph.arguments("leftovers")["delete"]] == ["1"]
    assert all("leftovers" in graph.before(name) for name in in_cloud(graph)) and "login" in graph.before("leftovers")
    assert "login" in built().before("sweep/all") and "leftovers" not in built().inputs
    assert build(after=graph)["leftovers"] == graph["leftovers"]


def test_the_keys_outlast_the_step_that_sees_the_servers_gone():
    graph = built()
    assert {"root-ca-1", "etcd-ca-1", "etcd-ca-1-key", "encryption-1"} <= graph.before("cluster-resources")
    assert all("cluster-resources" in graph.before(name) for name in graph.of("Instance"))


def tagging(graph):
    """Each step that tags something as used, with that thing."""
    contacts = [name for name in graph.inputs if name.endswith("/contact")]
    steps = [(name, thing) for name in contacts for thing in graph.arguments(name).get("tag", ())]
    return steps + [(name, graph.arguments(name)["id"]) for name in graph.inputs if name.endswith("/tag")]


@pytest.mark.parametrize("access", ["bastion", "floating-ips"])
def test_servers_and_floating_ips_are_tagged_once_the_state_has_them_and_only_once(access):
    graph = built(access)
    assert sorted(thing for _, thing in tagging(graph)) == sorted(graph.of("Instance") | graph.of("FloatingIp"))
    again = build({"access": access}, after=graph)
    for step, thing in tagging(graph):
        assert thing in graph.before(step) and step in graph.before("smoke-test")
        assert again[step] == graph[step]


def test_an_earlier_releases_servers_and_floating_ips_are_never_tagged():
    earlier = replace(built(), state=copy.deepcopy(built().state))
    for name in earlier.of("Instance"):
        del earlier.state[f"urn::cluster/{name}"]["outputs"]["metadata"]["kubewright_tags_contact"]
    again = build(after=earlier)
    assert not tagging(again)
    assert again["c-work-1/server"]["metadata"] == earlier.state["urn::cluster/c-work-1/server"]["outputs"]["metadata"]


def test_first_contact_pins_the_host_key_that_is_in_the_user_data():
    graph, seen = built(), set()
    for name in graph.of("Instance"):
        pinned = graph.arguments(name.replace("/server", "/contact"))["target"]["host_key"]
        assert pinned in graph[name]["userData"] and pinned not in seen
        seen.add(pinned)
    assert not re.search("<private |PRIVATE KEY", json.dumps(in_clear(graph.inputs)))


def test_the_add_ons_get_a_credential_of_their_own_in_secret():
    access = Access("https://keystone.example.org/v3", "first", "", True, "ovn", ["member"])
    graph = build(addons={"cloud_controller": True}, cloud=replace(CLOUD, access=access))
    [credential] = graph.of("ApplicationCredential")
    assert f"<private {credential}>" in graph["cloud-config"]["stdin"]
    assert "<private " not in json.dumps(in_clear(graph.inputs))
    assert graph.arguments("c-work-1/join")["provider_id"] == "openstack:///c-work-1/server"
    assert {"cloud-config", "c-work-1/join"} <= graph.before("cloud-nodes") and "cloud-nodes" in graph.before("dns")


def test_the_provider_is_held_to_the_project_and_region_of_the_checks():
    graph = build(cloud=replace(CLOUD, region="first"))
    assert (graph["openstack"]["tenantId"], graph["openstack"]["region"]) == ("project", "first")


@pytest.mark.parametrize(
    ("name", "read_back"),
    [
        ("c-work-1/server", {"networks", "keyPair", "imageName", "flavorId", "availabilityZone"}),
        ("api/floating-ip", {"pool"}),
        ("api/load-balancer", {"loadbalancerProvider", "flavorId", "availabilityZone"}),
        ("subnet", {"subnetpoolId"}),
    ],
)
def test_what_a_refresh_may_read_differently_replaces_nothing(name, read_back):
    assert read_back <= set(build(after=built()).requests[name].ignoreChanges)


def test_the_file_still_replaces_the_load_balancer():
    ignored = build({"octavia": {"provider": "amphora"}}, after=built()).requests["api/load-balancer"].ignoreChanges
    assert "loadbalancerProvider" not in ignored and "availabilityZone" in ignored
