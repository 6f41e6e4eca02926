"""`addons.load_balancer`, `addons.local_storage`, and the addresses that machines keep clear of."""

from ipaddress import IPv4Address

import pytest

from kubewright.base.errors import Failure
from kubewright.lifecycle import machines
from kubewright.lifecycle.decision import Observed, SeenHost
from kubewright.render.addons import builtin
from kubewright.spec import from_mapping, load_balancer
from kubewright.state.prior import PriorState
from tests.unit.lifecycle.simulator import built

LOCAL = "local: {}\nnetwork: {nodes: 10.1.0.0/25}\npools: {all: {role: control-plane, count: 3}}\n"
SSH = "ssh: {vip: 10.1.0.5}\nnetwork: {}\npools: {all: {role: control-plane, hosts: {a: 10.1.0.11}}}\n"
CLOUD = LOCAL.replace("local: {}", "openstack: {external_network: a, image: b}").replace(
    "count: 3", "count: 3, flavor: c"
)
EXCLUDED = LOCAL.replace("count: 3", f"count: 3, labels: {{{load_balancer.EXCLUDED}: ''}}")


def local(count=1, nodes="10.1.0.0/24", **addons):
    pools = {"all": {"role": "control-plane", "count": 1}, "work": {"role": "worker", "count": count - 1}}
    return from_mapping({"local": {}, "network": {"nodes": nodes}, "pools": pools, "addons": addons}, "c")


@pytest.mark.parametrize(
    ("base", "value", "expected"),
    [
        *((LOCAL, value, "to switch it off, remove the key") for value in ("true", "false", "null", "[10.1.0.99]")),
        (CLOUD, "{}", "use `addons.cloud_controller: true`"),
        (SSH, "{}", "addresses: is missing"),
        (SSH, "{addresses: [10.1.0.1-10.1.0.9]}", "includes 10.1.0.5 of ssh.vip"),
        (SSH, "{addresses: [10.1.0.8/29]}", "includes 10.1.0.11 of pools.all.hosts.a"),
        (SSH, "{addresses: [10.1.0.200/29, 10.1.0.207]}", "[1]: 10.1.0.207 overlaps 10.1.0.200-10.1.0.207 above"),
        (SSH, "{addresses: [10.1.0.201/29]}", "write 10.1.0.200/29"),
        (SSH, "{addresses: [10.1.0.220-10.1.0.200]}", "ends before it begins"),
        (SSH, "{addresses: [10.1.0.200-220]}", "write it like 192.168.10.200-192.168.10.220"),
        (SSH, "{addresses: ['fd00::/120']}", "is not an IPv4 address"),
        (SSH, "{addresses: [10.96.0.50]}", "overlaps network.services"),
        (SSH, "{addresses: [0.0.0.0/0]}", "overlaps the reserved range"),
        (SSH, "{addresses: [10.1.0.255-10.1.1.0]}", "only addresses that end in .0 or .255"),
        (LOCAL, "{addresses: [10.2.0.1]}", "choose from 10.1.0.10-10.1.0.126"),
        (LOCAL, "{addresses: [10.1.0.5]}", "choose from 10.1.0.10-10.1.0.126"),
        (LOCAL, "{addresses: [10.1.0.112/28]}", "includes 10.1.0.127, which is no host's address"),
        (LOCAL, "{addresses: [10.1.0.12-10.1.0.126]}", "room for 2 of the 3 nodes"),
        (EXCLUDED, "{}", "has no node to answer from"),
    ],
    ids=lambda text: text[:40],
)
def test_one_mistake_is_one_problem(problems, base, value, expected):
    [problem] = problems(f"{base}addons: {{load_balancer: {value}}}")
    assert problem.startswith("4: addons.load_balancer") and expected in problem


def test_local_storage_is_not_for_openstack(problems):
    [problem] = problems(f"{CLOUD}addons: {{local_storage: true, gateway: true}}")
    assert "addons.local_storage" in problem and "addons.cinder_csi" in problem


@pytest.mark.parametrize(
    ("kind", "switch", "annotation", "choice"),
    [
        ("StorageClass", "local_storage", "storageclass", "local-storage: {storageClass: {defaultClass: false}}"),
        ("IngressClass", "gateway", "ingressclass", "gateway: {ingressClass: {isDefaultClass: false}}"),
    ],
)
def test_a_manifest_is_no_second_default_class(read, problems, kind, switch, annotation, choice):
    notes = f"{{{annotation}.kubernetes.io/is-default-class: 'true'}}"
    (read.folder / "class.yaml").write_text(
        f"apiVersion: a/v1\nkind: {kind}\nmetadata: {{name: own, annotations: {notes}}}"
    )
    text = f"{LOCAL}addons:\n  manifests: [class.yaml]\n  {switch}: true\n"
    [problem] = problems(text)
    assert problem.startswith(f"6: addons.{switch}: would make a second default {kind} beside own")
    read(f"{text}  values: {{{choice}}}")


def test_each_form_reaches_metallb_as_a_range(read):
    spec = read(f"{SSH}addons: {{load_balancer: {{addresses: [10.1.0.240/28, 10.1.0.20 - 10.1.0.22, 10.1.0.30]}}}}")
    [release] = (each for each in builtin.releases(spec, "") if each.name == "load-balancer")
    assert release.addresses == ("10.1.0.20-10.1.0.22", "10.1.0.30-10.1.0.30", "10.1.0.240-10.1.0.254")


@pytest.mark.parametrize(
    ("nodes", "count", "expected"),
    [
        ("10.1.0.0/24", 214, "10.1.0.224-10.1.0.254"),
        ("10.1.0.0/28", 4, "10.1.0.14-10.1.0.14"),
        ("10.1.0.0/16", 200, "10.1.255.0-10.1.255.254"),
    ],
)
def test_the_spare_addresses_are_no_machines_however_many_there_are(nodes, count, expected):
    spec = local(count, nodes, load_balancer={})
    [spare] = load_balancer.ranges(spec)
    assert [spare] == load_balancer.ranges(local(1, nodes, load_balancer={})) and str(spare) == expected
    given = machines.of(spec, PriorState(), Observed()).addresses.values()
    assert len(set(given)) == count and not any(IPv4Address(each) in spare for each in given)


def test_a_new_machine_skips_the_addresses_and_one_that_has_one_is_refused():
    spec = local(3, load_balancer={"addresses": ["10.1.0.11-10.1.0.12"]})
    assert sorted(machines.of(spec, PriorState(), Observed()).addresses.values()) == [
        f"10.1.0.{n}" for n in (10, 13, 14)
    ]
    with pytest.raises(Failure, match=r"include 10\.1\.0\.11 of c-work-1;"):
        machines.of(spec, built(local(2)), Observed())


def test_a_host_that_is_given_by_name_is_seen_to_have_one_of_them(read):
    spec = read(SSH.replace("10.1.0.11", "one.test") + "addons: {load_balancer: {addresses: [10.1.0.200/29]}}")
    with pytest.raises(Failure, match=r"include 10\.1\.0\.201 of c-all-a;"):
        machines.of(spec, PriorState(), Observed(hosts={"c-all-a": SeenHost("key", "10.1.0.201")}))
