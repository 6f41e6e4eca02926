"""Outputs and secrets among a cluster's settings, and what a program reads of the cluster."""

import json
import os
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from unittest import mock

import pulumi
import pytest
from pulumi.runtime.sync_await import _sync_await
from pulumi_openstack import networking

from kubewright.artifacts.sources import Sources
from kubewright.base.placeholders import UNKNOWN
from kubewright.components import Cluster
from kubewright.lifecycle import binding, message
from kubewright.state.cloud import Entry
from kubewright.steps.context import Context
from tests.graph.mocks import in_clear, value
from tests.graph.programs import SUBNET, Own, cloud_with, run
from tests.graph.samples import cluster_file, host_key
from tests.support.stack import pinned

secret = pulumi.Output.secret


def small(back_end="openstack", control=None, **sections):
    found = pinned(cluster_file(back_end, workers=(1,), controllers=(1,), control=control))
    return {**found, **{name: found.get(name, {}) | section for name, section in sections.items()}}


def on_own_network(**more):
    network = networking.Network("network-1")
    subnet = networking.Subnet("subnet-1", network_id=network.id, cidr="10.0.0.0/16")
    interface = networking.RouterInterface("interface-1", router_id="router-1", subnet_id=subnet.id)
    control = {"security_groups": [networking.SecGroup("group-1").id], **more}
    return Cluster("cluster", **small(control=control, openstack={"subnet": interface.subnet_id}))


@pytest.fixture(scope="module")
def built():
    return run(on_own_network)


def known(output):
    return _sync_await(output.is_known())


def test_the_first_preview_shows_the_whole_cluster_and_says_what_it_could_not_check(built):
    preview = run(on_own_network, preview=True)
    assert {name.replace(UNKNOWN, str(SUBNET.cidr)) for name in preview.requests} == built.requests.keys()
    assert "pools.control.security_groups[0]" in preview.said and "openstack.subnet" in preview.said
    assert "overlaps the pods'" in preview.said and "security groups exist" in preview.said
    assert not known(preview.cluster.subnet_id) and not known(preview.cluster.cidrs["nodes"])
    assert built.said == "" and UNKNOWN not in json.dumps(built.state)


def test_the_cluster_is_deleted_before_the_network_and_no_input_ties_a_machine_to_it(built):
    own = {"interface-1", "group-1"}
    port = built["c-control-1/port"]
    assert port["fixedIps"] == [{"subnetId": "subnet-1"}] and "group-1" in port["securityGroupIds"]
    assert "network" not in built.requests
    for name in built.of("Command") | built.of("Port") | built.of("Instance") | built.of("LoadBalancer"):
        assert own <= built.before(name), name
        tied = {urn for each in built.requests[name].propertyDependencies.values() for urn in each.urns}
        assert not own & {urn.rpartition("::")[2] for urn in tied}


@pytest.mark.parametrize(
    ("survey", "said"),
    [
        (cloud_with(replace(SUBNET, cidr=IPv4Network("10.96.0.0/24"))), "network.services: .* overlaps the nodes'"),
        (cloud_with(routers=()), "is on no router"),
    ],
)
def test_up_makes_the_checks_once_the_network_exists(survey, said):
    with mock.patch.object(Cluster, "_declare") as declare, pytest.raises(pulumi.RunError, match=said):
        run(on_own_network, survey=survey)
    declare.assert_not_called()


def test_a_cluster_that_exists_stays_as_it_is_and_refuses_an_unknown_subnet(built):
    again = run(on_own_network, after=built, preview=True, new=False, survey=cloud_with())
    assert "Not known" not in again.said and again["c-control-1/server"] == built["c-control-1/server"]
    assert value(again.cluster.kubeconfig) == value(built.cluster.kubeconfig)
    with pytest.raises(pulumi.RunError, match=r"^openstack.subnet: is not known until `up`, and machines that exist"):
        run(on_own_network, after=built, preview=True)


def test_an_unknown_flavor_is_refused_for_a_pool_that_exists_and_taken_for_a_new_one(built):
    def program(pool):
        settings = small(openstack={"subnet": "subnet-1"}, control={"security_groups": [Own("group-2").id]})
        settings["pools"][pool] = {"role": "worker", "nodes": ["1"], "flavor": Own("flavor").id}
        return Cluster("cluster", **settings)

    with pytest.raises(pulumi.RunError, match=r"^pools.work.flavor: is not known until `up`"):
        run(lambda: program("work"), after=built, preview=True)
    preview = run(lambda: program("more"), after=built, preview=True)
    assert "c-more-1/server" in preview.requests
    for name in ("c-control-1/server", "c-work-1/server"):
        assert preview[name] == built[name] and not preview.requests[name].replaceOnChanges


def test_a_new_subnet_must_be_tied_to_its_router_and_may_go_by_its_name():
    def program(waits):
        subnet = networking.Subnet("subnet-1", name="own", network_id="network-1")
        after = [networking.RouterInterface("interface-1", router_id="router-1", subnet_id=subnet.id)]
        opts = pulumi.ResourceOptions(depends_on=after if waits else None)
        return Cluster("cluster", small(openstack={"subnet": subnet.name}), opts)

    with pytest.raises(pulumi.RunError, match="give the `RouterInterface`'s `subnet_id`"):
        run(lambda: program(False), preview=True)
    assert "interface-1" in run(lambda: program(True), preview=True).before("c-work-1/server")


def everything_from_outputs(back_end):
    def of(text):
        return Own(f"own-{len(made)}", made.append(text) or text).value

    made = []
    control = {
        "labels": {"team": of("web")},
        "before_join": of("true"),
        "files": [{"path": "/etc/a", "content": of("a")}],
    }
    s3 = {key: of("name") for key in ("bucket", "folder", "region", "access_key", "secret_key")}
    settings = small(
        back_end,
        control,
        api={"dns_name": of("api.example.org"), "extra_sans": [of("192.0.2.77")]},
        kubernetes={"oidc": {"issuer_url": of("https://id.example.org"), "client_id": of("k8s")}},
        backups={"s3": {"endpoint": of("https://s3.example.org"), **s3}},
        registries={
            "r.example.org": {"mirrors": [of("https://m.example.org")], "username": of("u"), "password": of("p")}
        },
        proxy={"http": of("http://p.example.org"), "no_proxy": [of("example.org")]},
        addons={"values": {"metrics-server": of({"replicas": 2})}},
    )
    settings["authorized_keys"] = [of(host_key(9))]
    for flags in ("api_server_flags", "controller_manager_flags", "scheduler_flags"):
        settings["kubernetes"][flags] = {"v": of("2")}
    if back_end == "ssh":
        settings["ssh"]["bastion"] = {"address": of("192.0.2.2"), "host_key": of(host_key(2))}
        for number, pool in enumerate(settings["pools"].values(), 11):
            address = of(f"192.0.2.{number}")
            pool["hosts"]["1"] = {"address": address, "internal_address": address, "host_key": of(host_key(number))}
    else:
        settings["network"] = {"time_servers": [of("ntp.example.org")]}
        cloud = {"router": of("router-1"), "external_network": of("public"), "image": of("debian-13")}
        settings["openstack"] |= {**cloud, "bastion": {"flavor": of("small")}, "api_floating_ip": of("198.18.0.9")}
        pool = {"flavor": of("small"), "metadata": {"a": of("b")}, "tags": [of("t")]}
        settings["pools"]["work"] |= {**pool, "extra_addresses": {"1": [of("192.0.2.78")]}}
    return Cluster("cluster", **settings)


@pytest.mark.parametrize("back_end", ["openstack", "ssh"])
def test_no_value_that_may_be_unknown_changes_which_resources_there_are(back_end):
    with mock.patch("kubewright.steps.release_check._judge"):
        preview, done = (run(lambda: everything_from_outputs(back_end), preview=it) for it in (True, False))
    assert preview.requests.keys() == done.requests.keys()
    assert not known(preview.cluster.api_endpoint) and not known(preview.cluster.kubeconfig)
    assert value(done.cluster.api_endpoint) == "https://api.example.org:6443"
    assert done.arguments("addon/metrics-server")["values"]["replicas"] == 2
    assert UNKNOWN not in json.dumps(done.state)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda: {"control": {"count": Own("n", 1).value}}, "pools.control.count: decides which nodes there are"),
        (lambda: {"openstack": {"ssh_cidrs": [Own("n").id]}}, r"openstack.ssh_cidrs\[0\]: decides which security"),
        (lambda: {"control": {"boot_volume": Own("n").value}}, "pools.control.boot_volume: decides which keys"),
        (lambda: {"control": {"labels": {Own("n").id: "a"}}}, "pools.control.labels: has an Output as a name"),
        (lambda: {"control": {"before_join": f"echo {Own('n').id}"}}, "before_join: has an Output that was turned"),
        (lambda: {"control": {"drain_seconds": Own("n").value}}, "drain_seconds: is not known until `up`, and the"),
        (lambda: {"control": {"lables": Own("n").id}}, "pools.control.lables: is not a known key, did you mean"),
        (lambda: {"control": {"before_join": secret("hunter2")}}, "pools.control.before_join: is a secret"),
        (lambda: {"control": {"hunter": secret("hunter2")}}, "pools.control.hunter: is not a known key"),
        (lambda: {"control": {"files": [{"path": "/a", "content": secret(["hunter2"])}]}}, "content: is not text"),
        (lambda: {"addons": {"values": {"metrics-server": secret("hunter2")}}}, "metrics-server: is not a mapping"),
        (lambda: {"registries": {"a.org": {"username": "u", "password": secret("")}}}, "a.org.password: is empty"),
        (lambda: {"registries": {"a.org": {"password": "hunter2", "password_env": "A"}}}, "beside `password_env`"),
    ],
)
def test_what_cannot_be_taken_is_refused_by_key(change, said):
    with pytest.raises(pulumi.RunError, match=said) as refused:
        run(lambda: Cluster("cluster", **small(**change())), preview=True)
    assert "hunter2" not in str(refused.value)


def test_up_refuses_a_value_whose_resource_was_left_out():
    with pytest.raises(pulumi.RunError, match=r"^openstack.subnet: has no value, as its resource failed or was left"):
        run(lambda: Cluster("cluster", **small(openstack={"subnet": pulumi.Output.from_input(pulumi.UNKNOWN)})))


def test_settings_come_from_one_place():
    with pytest.raises(pulumi.RunError, match=r"^protect: cannot be given beside a file or a dict"):
        run(lambda: Cluster("cluster", "a.yaml", protect=True))


def with_secrets(token="hush-value"):
    Path("shop").mkdir(exist_ok=True)
    Path("shop/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    values = {"db": secret({"password": token, "pin": 73519}), "shown": "plain"}
    s3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key": "hush-id", "secret_key": secret("hush-s3")}
    settings = small(
        "local",
        {"files": [{"path": "/etc/motd", "content": secret("hush-file"), "mode": "0644", "secret": False}]},
        addons={
            "charts": {"shop": {"path": "shop", "values": values}},
            "values": {"metrics-server": {"podAnnotations": {"a": secret("hush-builtin")}}},
        },
        backups={"s3": s3},
        registries={"r.example.org": {"username": "u", "password": secret("hush-registry")}},
    )
    return Cluster("cluster", **settings)


def test_secrets_reach_their_steps_and_nothing_that_is_clear():
    done = run(with_secrets)
    clear = json.dumps(in_clear(done.inputs)) + done.said
    clear += "".join(file.read_text() for file in Path(".kubewright").rglob("*") if file.is_file())
    assert "hush" not in clear and "73519" not in clear
    assert all(f"hush-{each}" in done["c-control-1/keys"]["stdin"] for each in ("file", "id", "s3"))
    assert done.arguments("addon/shop")["values"] == {
        "db": {"password": "[secret]", "pin": "[secret]"},
        "shown": "plain",
    }
    secrets = json.loads(done["addon/shop"]["stdin"])
    assert secrets["keys"] == [[["db", "password"], "hush-value"], [["db", "pin"], 73519]]
    assert "hush-builtin" in done["addon/metrics-server"]["stdin"]
    variable = done.arguments("settings")["registries"]["r.example.org"]["password_env"]
    for step in ("c-work-1/contact", "c-control-1/contact", "addon/shop"):
        assert json.loads(done[step]["stdin"])["variables"] == {variable: "hush-registry"}

    def serial(token):
        return run(lambda: with_secrets(token), after=done).arguments("update/begin")["serial"]

    assert (serial("hush-value"), serial("hush-other")) == (1, 2)


def test_a_saved_plan_that_did_not_know_the_network_holds_for_it_and_for_nothing_else(monkeypatch):
    def program(**more):
        """As with a random password, only `up` finds the content to be secret."""
        content = Own("password", secret("hush")).value.apply(secret)
        return on_own_network(files=[{"path": "/etc/a", "content": content}], **more)

    with monkeypatch.context() as planning, mock.patch.object(pulumi.log, "info") as info:
        planning.setenv(message.PLANNING, "1")
        run(program, preview=True)
    [line] = [call.args[0] for call in info.call_args_list if call.args[0].startswith(binding.PREFIX)]
    monkeypatch.setenv(binding.PLANNED, json.dumps({"cluster": line.split()[1]}))
    assert run(program)["c-control-1/port"]["networkId"] == "network-1"
    with pytest.raises(pulumi.RunError, match="changed since the plan"):
        run(lambda: program(labels={"a": "b"}))


def test_what_takes_the_kubeconfig_or_a_cloud_id_comes_after_all_of_the_cluster():
    def program():
        cluster = Cluster("cluster", **small())
        cluster.export()
        Own("provider", cluster.kubeconfig), Own("record", cluster.api_endpoint)
        Own("server", [cluster.network_id, cluster.subnet_id, cluster.router_id])
        Own("rule", cluster.security_group_ids["nodes"])
        return cluster

    done = run(program)
    for name in ("provider", "server", "rule"):
        assert {"smoke-test", "addon/metrics-server", "blockers", "update/confirm"} <= done.before(name)
    assert "smoke-test" not in done.before("record")
    assert (
        done["server"]["given"] == ["network", "subnet", "router"] and done["rule"]["given"] == "nodes/security-group"
    )
    assert in_clear(done.inputs["provider"])["given"] == "[secret]"
    # The stack's own does not wait, so that a failed `up` leaves it.
    assert value(done.outputs["kubeconfig"]) == done["provider"]["given"]
    sources = {each.pulumi_resource_name for each in _sync_await(done.outputs["kubeconfig"].resources())}
    assert sources and not any(name.endswith(("confirm", "smoke-test")) for name in sources)
    machines = done.cluster.machines
    assert [(it.pool, it.role, value(it.id)) for it in machines.values()] == [
        (None, "bastion", "c-bastion/server"),
        ("control", "control-plane", "c-control-1/server"),
        ("work", "worker", "c-work-1/server"),
    ]
    assert value(machines["c-work-1"].address) == done.arguments("c-work-1/contact")["address"]
    assert value(done.cluster.cidrs["nodes"]) == "10.0.0.0/24"


def test_off_openstack_there_is_no_network_id():
    with pytest.raises(pulumi.RunError, match="network_id: the cluster 'c' is not on OpenStack"):
        run(lambda: Cluster("cluster", **small("local")).network_id)


def test_the_vip_never_takes_an_address_that_is_fixed_for_a_node():
    """The pool has four addresses: two are fixed, and another port has the third."""
    pool = ((IPv4Address("10.0.0.20"), IPv4Address("10.0.0.23")),)
    survey = cloud_with(replace(SUBNET, allocation_pools=pool), taken={"10.0.0.23": Entry("other", "other")})
    settings = small(control={"addresses": {"1": "10.0.0.20"}}, openstack={"subnet": "subnet-1", "api_endpoint": "vip"})
    settings["pools"]["work"]["addresses"] = {"1": "10.0.0.22"}
    done = run(lambda: Cluster("cluster", settings), survey=survey)
    assert done["api/port"]["fixedIps"] == [{"subnetId": "subnet-1", "ipAddress": "10.0.0.21"}]
    assert {"api/port", "c-control-1/port", "c-work-1/port"} <= done.before("c-bastion/port")
    assert "fixedIps" in done.requests["api/port"].ignoreChanges


def test_a_step_that_downloads_finds_the_programs_password():
    done = run(with_secrets)
    [registry] = Sources.from_json(done.arguments("pool/work/setup")["binaries"]["sources"]).registries
    assert registry.password_env not in os.environ
    with mock.patch.dict(os.environ):
        Context("", done["c-work-1/contact"]["stdin"]).export_variables()
        assert os.environ[registry.password_env] == "hush-registry"
