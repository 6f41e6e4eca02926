"""What operators add to a cluster on OpenStack, and what comes of changing it."""

import json
import subprocess

import pytest

from kubewright.base import layout
from tests.lab import control
from tests.support import checks
from tests.support.holdings import holdings
from tests.support.project import cluster
from tests.support.stack import changed, eventually

pytestmark = pytest.mark.soak
CONTROLLER, WORKER = "options-control-1", "options-work-1"


@pytest.fixture(scope="module")
def theirs(member):
    """A network for storage, a floating IP, and an older network with the external one's name."""
    neutron, public = member.network, member.network.find_network("public")
    storage = neutron.create_network(name="storage")
    # Without a gateway or a metadata service, OVN has no address to serve DHCP from. The config drive stands in.
    neutron.create_subnet(network_id=storage.id, ip_version=4, cidr="10.8.0.0/24", gateway_ip=None, enable_dhcp=False)
    ip, twins = neutron.create_ip(floating_network_id=public.id), []
    while not twins or twins[-1].id > public.id:  # Neutron lists by id.
        twins.append(neutron.create_network(name="public"))
        if twins[-1].id > public.id:
            neutron.delete_network(twins[-1])
    yield ip
    neutron.delete_ip(ip)
    for network in (storage, twins[-1]):
        neutron.delete_network(network)


@pytest.fixture(scope="module")
def stack(lab_stack, member, theirs):
    before = holdings(member)
    pools = {
        "control": {"role": "control-plane", "volumes": {"etcd": {"size": 5}, "containerd": {"size": 20}}},
        "work": {"role": "worker", "networks": [{"network": "storage", "port_security": False}]},
    }
    pools["work"] |= {"addresses": {"1": "10.0.0.50"}, "metadata": {"team": "a b"}, "tags": ["blue"]}
    stack = lab_stack(cluster(pools, access="floating-ips", api_floating_ip=theirs.name), name="options")
    stack.up()
    yield stack
    broken = break_balancer(member)
    assert "then `pulumi destroy --refresh`" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    delete_balancer(member, broken)
    stack.pulumi("destroy", "--yes", "--skip-preview", "--refresh")
    assert holdings(member) == before and not member.network.get_ip(theirs.id).port_id


def break_balancer(member):
    [balancer] = member.load_balancer.load_balancers()
    change = f"update load_balancer set provisioning_status = 'ERROR' where id = '{balancer.id}'"
    inside = ["nsenter", f"--target={control.SANDBOX.init().pid}", "--all"]
    subprocess.run([*inside, "mariadb", "octavia", "--execute", change], check=True)
    return balancer


def delete_balancer(member, balancer):
    member.load_balancer.delete_load_balancer(balancer, cascade=True)
    member.load_balancer.wait_for_delete(balancer, interval=0.5)


def test_the_api_has_the_projects_floating_ip_for_good(stack, theirs):
    assert stack.outputs["api_endpoint"] == f"https://{theirs.name}:6443" and checks.all_ready(stack)
    stack.pulumi("preview", "--expect-no-changes", "--refresh")
    with stack.for_a_moment() as wanted:
        del wanted["openstack"]["api_floating_ip"]
        wanted["pools"]["work"]["addresses"] = {"1": "10.0.0.51"}
        said = stack.refused()
    assert f"api_floating_ip: cannot change from {theirs.name}" in said
    assert "addresses.1: cannot change from 10.0.0.50 to 10.0.0.51" in said


def test_etcd_and_containerd_keep_their_data_on_volumes_and_do_not_start_without(stack, member):
    sizes = {each.id[:20]: each.size for each in member.block_storage.volumes()}
    for program, size, data in (("etcd", 5, "member"), ("containerd", 20, "io.containerd.content.v1.content")):
        unit = stack.ssh(CONTROLLER, f"cat /etc/systemd/system/var-lib-{program}.mount")
        assert [each for serial, each in sizes.items() if serial in unit] == [size]
        assert stack.ssh(CONTROLLER, f"findmnt -n -o SOURCE -T /var/lib/{program}/{data} | tail -n 1").startswith(
            "/dev/loop"
        )
        assert f"var-lib-{program}.mount" in stack.ssh(CONTROLLER, f"systemctl show -P Requires {program}")
    stack.ssh(CONTROLLER, "systemctl stop var-lib-etcd.mount; ! pgrep -x etcd && test ! -e /var/lib/etcd/member")
    stack.ssh(CONTROLLER, "systemctl start etcd; test -e /var/lib/etcd/member")
    eventually(lambda: checks.all_ready(stack))


def test_a_further_network_without_port_security_leaves_the_clusters_ports_closed(stack, member):
    assert stack.address(WORKER) == "10.0.0.50"
    [port] = member.network.ports(name=WORKER, network_id=member.network.find_network("storage").id)
    address = port.fixed_ips[0]["ip_address"]
    assert not port.is_port_security_enabled and f"{address}/24" in stack.ssh(WORKER, "ip -o address show dev eth1")
    assert len(stack.ssh(WORKER, "ip route show default").splitlines()) == 1
    assert str(layout.KUBELET_PORT) in stack.ssh(WORKER, f"{layout.BIN}/nft list table inet kubewright-firewall")
    checks.service_answers(stack, WORKER, CONTROLLER)


def test_metadata_tags_and_pairs_change_in_place_and_volumes_and_networks_replace(stack, member):
    def worker():
        return member.compute.get_server(member.compute.find_server(WORKER).id)

    first, pool = worker(), stack.cluster["pools"]["work"]
    assert (first.metadata["team"], first.tags) == ("a b", ["blue"])
    pool |= {"metadata": {"owner": "c"}, "tags": [], "address_pairs": ["10.0.0.240/28"]}
    assert changed(stack.up()) <= {"settings", "lifecycle"}
    pool["extra_addresses"] = {"1": ["192.0.2.7"]}
    stack.up()
    assert "192.0.2.7" in stack.get("configmap", WORKER, f"--namespace={layout.NAMESPACE}")["data"]["addresses"]
    assert (worker().id, worker().tags, {"team", "owner"} & set(worker().metadata)) == (first.id, [], {"owner"})
    [port] = member.network.ports(name=WORKER, fixed_ips="ip_address=10.0.0.50")
    assert [each["ip_address"] for each in port.allowed_address_pairs] == ["10.0.0.240/28"]

    pool |= {"networks": [], "addresses": {}, "volumes": {"containerd": {"size": 20, "type": "standard"}}}
    stack.write(stack.cluster)
    assert "pools.work.volumes" in json.dumps(json.loads(stack.kubewright("plan", "--json", check=False).stdout))
    stack.up()
    assert worker().id != first.id and len(worker().attached_volumes) == 1
    assert stack.address(WORKER) == "10.0.0.50" and len(list(member.network.ports(name=WORKER))) == 1
    assert checks.all_ready(stack)


def test_a_load_balancer_in_error_is_named_and_its_successor_has_the_address(stack, member, theirs):
    broken = break_balancer(member)
    assert f"({broken.id}) is in ERROR" in stack.refused()
    delete_balancer(member, broken)
    stack.up("--refresh")
    assert theirs.name in stack.outputs["api_endpoint"] and eventually(lambda: checks.all_ready(stack))


def test_without_port_security_the_nodes_own_firewall_guards_them(lab_stack, member):
    before = holdings(member)
    wanted = cluster(
        {"all": {"role": "control-plane"}}, access="floating-ips", api_endpoint="direct", port_security=False
    )
    stack = lab_stack(wanted, name="open")
    stack.up()
    host = stack.outputs["api_endpoint"].removeprefix("https://").partition(":")[0]
    reached = {
        port: subprocess.run(
            ["curl", "-sk", "--noproxy", "*", "-m", "3", f"https://{host}:{port}"], capture_output=True
        ).returncode
        for port in (layout.API_PORT, layout.KUBELET_PORT)
    }
    assert reached[layout.API_PORT] == 0 and reached[layout.KUBELET_PORT] in (7, 28)
    assert not member.network.find_port("open-all-1").security_group_ids
    stack.cluster["openstack"]["port_security"] = True
    assert "port_security: cannot change from false to true" in stack.refused()
    stack.destroy()
    assert holdings(member) == before
