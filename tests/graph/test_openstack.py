"""The OpenStack back end's resources and their order, from a plan made of plain values."""

import itertools
import json
import re
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from pathlib import Path

import pulumi
import pytest
from pulumi.runtime import mocks, rpc
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from kubewright import spec as cluster_file
from kubewright.backends.openstack import marks, survey
from kubewright.backends.openstack.owned import Thing
from kubewright.components.machine import Context
from kubewright.components.openstack import OpenStackMachines
from kubewright.lifecycle.openstack import plan
from kubewright.lifecycle.openstack.images import Flavor, Image
from kubewright.lifecycle.openstack.networks import Network, Site, Subnet
from kubewright.state.memory import Memory

# The SDK warns of its deprecated resources on import.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

FACTS = plan.Facts(
    "project",
    site=Site(IPv4Network("10.0.0.0/24"), Network("ext", "public")),
    images={"debian-13": Image("d13", "debian-13"), "flatcar": Image("fc", "flatcar")},
    flavors=[Flavor("s", "small", 1, 2048, 20)],
)
MODES = list(itertools.product(("bastion", "floating-ips", "routed"), ("octavia", "vip", "direct")))


class Outputs(pulumi.runtime.Mocks):
    def __init__(self, default_provider):
        self.resources, self._provider = {}, default_provider

    def new_resource(self, args):
        made = {
            "Port": {"allFixedIps": ["fd00::1", f"inner {args.name}"]},
            "FloatingIp": {"address": f"outer {args.name}"},
            "LoadBalancer": {"vipAddress": "inner api", "vipPortId": "vip", "loadbalancerProvider": self._provider},
            "PrivateKey": {"privateKeyOpenssh": "private", "publicKeyOpenssh": "public"},
        }.get(args.typ.rsplit(":", 1)[1], {})
        outputs = {**made, **args.inputs, "id": args.name}
        self.resources[args.name] = {"type": args.typ, "outputs": outputs}
        return args.name, outputs

    def call(self, args):
        raise AssertionError(args.token)


class Monitor(mocks.MockMonitor):
    def __init__(self, outputs):
        super().__init__(outputs)
        self.requests = {}

    def RegisterResource(self, request):
        self.requests[request.name] = request
        return super().RegisterResource(request)


@dataclass
class Graph:
    infrastructure: object
    resources: dict
    requests: dict
    marked: list

    def __getitem__(self, name):
        return self.resources[name]["outputs"]

    def of(self, kind):
        return {name for name, held in self.resources.items() if held["type"].endswith(f":{kind}")}

    def before(self, name):
        direct = {urn.rsplit("::", 1)[1] for urn in self.requests[name].dependencies}
        return direct.union(*map(self.before, direct))


def value(output):
    return _sync_await(output.future())


@pytest.fixture
def build(monkeypatch):
    def run(openstack=None, work=None, *, after=None, facts=FACTS, default_provider="ovn"):
        spec = cluster_file.from_mapping(
            {
                "api": {"dns_name": "api.example.org"},
                "openstack": {"external_network": "public", "image": "debian-13", **(openstack or {})},
                "pools": {
                    "control": {"role": "control-plane", "count": 3, "flavor": "small"},
                    "work": {"role": "worker", "count": 1, "flavor": "small", **(work or {})},
                },
            },
            "c",
        )
        monkeypatch.setattr(survey, "prepare", lambda spec, past: plan.decide(spec, past, facts))
        marked = []
        for kind in ("server", "floating_ip"):
            monkeypatch.setattr(marks.Marks, kind, lambda _, thing: marked.append(thing))
        outputs = Outputs(default_provider)
        monitor = Monitor(outputs)
        pulumi.runtime.set_mocks(outputs, monitor=monitor, preview=False)
        turn = pulumi.CustomResource("test:index:Turn", "turn")
        known = pulumi.Output.from_input
        memory, keys = Memory(after.resources if after else {}), [pulumi.CustomResource("test:index:Key", "ca")]
        ctx = Context(spec, memory, known("id"), known("key"), "", lambda _: [turn], keys)
        infrastructure = OpenStackMachines(ctx, pulumi.ResourceOptions()).infrastructure
        _sync_await(wait_for_rpcs())
        return Graph(infrastructure, outputs.resources, monitor.requests, marked)

    return run


@pytest.mark.parametrize(("access", "endpoint"), MODES)
def test_every_mode_has_a_way_in_and_names_it(build, access, endpoint):
    graph = build({"access": access, "api_endpoint": endpoint})
    found = graph.infrastructure
    side = "inner" if access == "routed" else "outer"
    address = value(found.api_address)
    assert address.startswith(f"{side} {'c-control-1' if endpoint == 'direct' else 'api'}")
    controllers = [machine for name, machine in found.machines.items() if "control" in name]
    named = {value(each) for each in (*found.api_addresses, *(machine.address for machine in controllers))}
    to_api = {graph[name]["address"] for name in graph.of("FloatingIp") if name.startswith(("api", "c-control"))}
    assert {address, *to_api} <= named
    for machine in found.machines.values():
        assert value(machine.ssh_host).startswith(f"{'outer' if access == 'floating-ips' else 'inner'} {machine.name}")
    assert (found.bastion and value(found.bastion.ssh_host)) == (
        "outer c-bastion/floating-ip" if access == "bastion" else None
    )
    assert bool(graph.of("FloatingIp")) == (access != "routed")
    assert bool(graph.of("LoadBalancer")) == (endpoint == "octavia")
    assert (found.vip is not None) == (endpoint == "vip")


@pytest.mark.parametrize(("access", "endpoint"), MODES)
def test_quota_is_counted_under_the_names_that_are_made(build, access, endpoint):
    graph = build({"access": access, "api_endpoint": endpoint})
    kinds = ("port", "floatingip", "security_group", "security_group_rule", "server_groups", "network", "router")
    full = replace(FACTS, quotas=dict.fromkeys(kinds, plan.quota.Quota(0)))
    again = build({"access": access, "api_endpoint": endpoint}, after=graph, facts=full)
    assert again.resources == graph.resources


def test_controllers_may_hold_the_vip_and_speak_vrrp(build):
    graph = build({"api_endpoint": "vip"})
    assert graph["c-control-2/port"]["allowedAddressPairs"] == [{"ipAddress": value(graph.infrastructure.vip)}]
    assert not graph["c-work-1/port"]["allowedAddressPairs"]
    assert graph["rule/control-plane/112-all-from-control-plane"]["remoteGroupId"] == "control-plane/security-group"
    assert graph["api/floating-ip"]["portId"] == "api/port"


def test_the_balancer_suits_the_provider_that_the_cloud_chose(build):
    settings = {"api_cidrs": ["192.0.2.0/24"]}
    ovn, amphora = build(settings), build(settings, default_provider="amphora")
    assert (ovn["api/pool"]["lbMethod"], amphora["api/pool"]["lbMethod"]) == ("SOURCE_IP_PORT", "LEAST_CONNECTIONS")
    assert not {"allowedCidrs", "timeoutClientData"} & set(ovn["api/listener"])
    assert amphora["api/listener"]["allowedCidrs"] == ["10.0.0.0/24", "192.0.2.0/24"]
    assert amphora["api/listener"]["timeoutClientData"] > 50_000
    assert len(ovn.of("Member")) == 3


def test_a_server_is_frozen_until_the_file_replaces_it(build):
    first = build()
    server, request = first["c-work-1/server"], first.requests["c-work-1/server"]
    assert server["configDrive"] and rpc.is_rpc_secret(dict(request.object["userData"]))
    assert {"userData", "imageId", "flavorId"} <= set(request.ignoreChanges) and not request.replaceOnChanges

    second = build(work={"image": "flatcar", "boot_volume": {"size": 30}}, after=first)
    server, request = second["c-work-1/server"], second.requests["c-work-1/server"]
    assert second.infrastructure.replaced == {"c-work-1"}
    assert request.deleteBeforeReplace and request.replaceOnChanges == ["metadata"] and not request.ignoreChanges
    assert server["metadata"] != first["c-work-1/server"]["metadata"]
    assert "turn" in second.before("c-work-1/server")
    assert second["c-work-1/port"] == first["c-work-1/port"]
    assert "imageId" not in server
    assert (server["blockDevices"][0]["uuid"], server["blockDevices"][0]["deleteOnTermination"]) == ("fc", True)
    assert second.infrastructure.machines["c-work-1"].ssh_user == "core"


def test_no_address_waits_for_a_server(build):
    graph = build({"access": "floating-ips"})
    for name in graph.of("Port") | graph.of("FloatingIp") | graph.of("Member"):
        assert not graph.before(name) & graph.of("Instance")
        assert "router-interface" in graph.before(name)


def test_whatever_may_be_left_over_is_marked_and_has_a_sweep_before_it(build):
    graph = build()
    cloud = {name for name, held in graph.resources.items() if held["type"].startswith("openstack:")}
    for name in cloud - {"router-interface"}:
        marks = (graph[name].get("description"), graph[name].get("name", "").split(" ")[-1])
        assert "kubewright:id" in marks or graph[name]["metadata"]["kubewright_owner"] == "id"
    assert all("sweep/all" in graph.before(name) for name in cloud)
    attached = {"router-interface"}.union(*map(graph.of, ("Port", "Instance", "FloatingIp", "LoadBalancer")))
    assert all("sweep/attached" in graph.before(name) for name in attached)
    assert {"network", "subnet", "router"} | graph.of("SecGroup") <= graph.before("sweep/attached")
    assert "sweep/balancer" in graph.before("api/listener") and "api/load-balancer" in graph.before("sweep/balancer")
    assert "create" not in graph["sweep/all"]
    assert json.loads(graph["sweep/all"]["environment"]["KUBEWRIGHT_STEP"])["owner"] == "id"


def test_an_existing_subnet_is_used_as_it_is(build):
    subnet = Subnet("theirs", "office", "net", IPv4Network("10.7.0.0/24"))
    site = Site(subnet.cidr, FACTS.site.external, Network("net", "office"), subnet)
    graph = build({"subnet": "office"}, facts=replace(FACTS, site=site))
    assert not graph.of("Network") | graph.of("Subnet") | graph.of("Router") | graph.of("RouterInterface")
    assert graph["c-work-1/port"]["fixedIps"] == [{"subnetId": "theirs"}]
    assert "sweep/attached" in graph.before("c-work-1/port")


def test_the_offline_plugin_has_every_token(build):
    source = (Path(__file__).parents[2] / "toolchain/go/plugins/openstack/main.go").read_text()
    used = {held["type"] for held in build().resources.values() if held["type"].startswith("openstack:")}
    assert used and used <= set(re.findall(r'"(openstack:[^"]+)"', source))


def test_nothing_in_the_cloud_changes_before_the_guards_or_the_leftovers_deletion(build):
    left = replace(FACTS, leftovers=[Thing("port", "1", "c-work-2")])
    graph = build(facts=left)
    cloud = {name for name, held in graph.resources.items() if held["type"].startswith("openstack:")}
    assert all("leftovers" in graph.before(name) for name in cloud) and "turn" in graph.before("leftovers")
    assert "turn" in build().before("sweep/all") and "leftovers" not in build().resources
    assert build(after=graph)["leftovers"] == graph["leftovers"]


def test_the_keys_outlast_the_step_that_sees_the_servers_gone(build):
    graph = build()
    assert "ca" in graph.before("cloud-made")
    assert all("cloud-made" in graph.before(name) for name in graph.of("Instance"))


def test_servers_and_floating_ips_are_marked_once_and_an_earlier_releases_never(build):
    graph = build()
    assert sorted(graph.marked) == sorted(graph.of("Instance") | graph.of("FloatingIp"))
    things = [Thing("any", each, marked=each != "c-work-1/server") for each in graph.marked]
    assert build(after=graph, facts=replace(FACTS, things=things)).marked == ["c-work-1/server"]
    left = [each for each in things if each.marked]
    assert build(after=graph, facts=replace(FACTS, things=left)).marked == [], "a server that is gone cannot be marked"
    for name in graph.of("Instance"):
        del graph[name]["metadata"]["kubewright_marks_contact"]
    again = build(after=graph)
    assert not again.marked and again["c-work-1/server"]["metadata"] == graph["c-work-1/server"]["metadata"]


def test_the_provider_is_held_to_the_project_and_region_of_the_checks(build):
    graph = build(facts=replace(FACTS, region="first"))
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
def test_what_a_refresh_may_read_differently_replaces_nothing(build, name, read_back):
    assert read_back <= set(build(after=build()).requests[name].ignoreChanges)


def test_the_file_still_replaces_the_load_balancer(build):
    ignored = build({"octavia": {"provider": "amphora"}}, after=build()).requests["api/load-balancer"].ignoreChanges
    assert "loadbalancerProvider" not in ignored and "availabilityZone" in ignored
