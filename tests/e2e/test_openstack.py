"""Clusters in the lab cloud, built by an ordinary member of a project."""

import json
import subprocess

import certifi
import pytest

from tests.support import checks
from tests.support.stack import changed
from tests.support.traffic import Traffic

DEBIAN_12, IGNITION = "cloud-bookworm-1", "cloud-flatcar-1"


def cluster(pools, **openstack):
    settings = {"cloud": "lab", "external_network": "public", "image": "debian-13", **openstack}
    return {
        "openstack": settings,
        "pools": {name: {"count": 1, "flavor": "m1.small", **pool} for name, pool in pools.items()},
    }


def holdings(cloud):
    """Everything in the project but the default security group, which Neutron makes by itself."""
    own = {"project_id": cloud.current_project_id}
    network = cloud.network
    listings = [
        *(
            listing(**own)
            for listing in (network.networks, network.subnets, network.routers, network.ports, network.ips)
        ),
        (group for group in network.security_groups(**own) if group.name != "default"),
        cloud.compute.servers(),
        cloud.compute.server_groups(),
        cloud.compute.keypairs(),
        cloud.load_balancer.load_balancers(),
        cloud.block_storage.volumes(),
    ]
    return sorted(f"{type(thing).__name__} {thing.name}" for listing in listings for thing in listing)


@pytest.fixture(scope="module")
def member(lab):
    return lab.connect("lab")


@pytest.fixture(scope="module")
def stack(lab_stack, member):
    assert holdings(member) == []
    pools = {
        "control": {"role": "control-plane", "count": 3},
        "bookworm": {"role": "worker", "image": "debian-12"},
        "flatcar": {"role": "worker", "image": "flatcar-like"},
    }
    stack = lab_stack(cluster(pools, access="bastion", api_endpoint="octavia"), name="cloud")
    stack.kill_up_at(r"/port created")
    stack.up()
    return stack


def test_a_killed_up_is_finished_with_every_node_ready_and_nothing_twice(stack, member):
    assert len(checks.ready_nodes(stack)) == 5
    named = [thing for thing in holdings(member) if thing.startswith(("Server ", "Port cloud-", "LoadBalancer"))]
    assert len(named) == len(set(named)) == 6 + 6 + 1


def test_three_systems_make_one_cluster(stack):
    systems = {node["status"]["nodeInfo"]["osImage"] for node in stack.get("nodes")["items"]}
    assert systems == {"Debian GNU/Linux 13 (trixie)", "Debian GNU/Linux 12 (bookworm)", "Flatcar-like test image"}
    bare = (
        "for tool in python3 openssl cloud-init apt-get; do command -v $tool || true; done; touch /usr/x 2>&1 || true"
    )
    assert (
        stack.ssh(IGNITION, f"{bare}; echo $SUDO_USER") == "touch: cannot touch '/usr/x': Read-only file system\ncore\n"
    )


def test_a_service_answers_by_name_from_another_node(stack):
    checks.kubelets_are_verified(stack)
    checks.service_answers(stack, DEBIAN_12, IGNITION)
    assert stack.ssh(IGNITION, "cat /sys/class/net/eth0/mtu /sys/class/net/cni0/mtu").split() == ["1442", "1392"]


def test_a_secret_is_unreadable_in_etcd(stack):
    checks.secret_is_encrypted(stack, "cloud-control-1")


def test_etcd_is_closed_to_workers(stack):
    reach = f"curl -sk --connect-timeout 2 -o /dev/null https://{stack.address('cloud-control-1')}:%d; echo $?"
    timed_out = "28"
    assert stack.ssh(DEBIAN_12, f"set +e; {reach % 6443}; {reach % 2379}").split() == ["0", timed_out]


def test_a_second_preview_is_empty_even_after_a_refresh_with_the_image_renamed(stack, lab):
    stack.pulumi("preview", "--expect-no-changes")
    glance = lab.connect("lab-admin").image
    image = glance.find_image("debian-12")
    glance.update_image(image, name="retired")
    try:
        said = stack.up("--refresh")
    finally:
        glance.update_image(image.id, name="debian-12")
    assert changed(said) == set() and "replace" not in said


def test_the_same_cluster_under_another_state_is_refused(stack, lab_stack):
    assert "cloud-control-1" in lab_stack(stack.cluster, name="cloud").refused()


@pytest.mark.soak
def test_a_deleted_controller_is_rebuilt_and_a_new_image_replaces_a_worker(stack, member):
    def servers():
        return {server.name: server.id for server in member.compute.servers()}

    def etcd():
        listed = json.loads(stack.etcdctl("cloud-control-1", "member list -w json"))
        return listed["header"]["cluster_id"], sorted(each["name"] for each in listed["members"])

    traffic, before, members = Traffic(stack, node_ports=False), servers(), etcd()
    stack.cluster["pools"]["bookworm"]["image"] = "debian-13"
    with traffic.running(service_gap=15):
        lost = member.compute.get_server(before["cloud-control-1"])
        member.compute.delete_server(lost)
        member.compute.wait_for_delete(lost)
        stack.up("--refresh")
    assert {name for name, server in servers().items() if server != before[name]} == {"cloud-control-1", DEBIAN_12}
    assert etcd() == members and checks.all_ready(stack)
    assert "trixie" in stack.get("node", DEBIAN_12)["status"]["nodeInfo"]["osImage"]


def test_no_secret_shows_and_destroy_leaves_the_project_empty(stack, member):
    checks.no_secret_shows(stack)
    stack.destroy()
    assert holdings(member) == []


def test_floating_ips_a_vip_and_etcd_on_its_own_volume(lab, lab_stack, member):
    pools = {
        "control": {"role": "control-plane"},
        "etcd": {"role": "etcd", "boot_volume": {"size": 10, "type": "standard"}},
    }
    credential = member.identity.create_application_credential(member.current_user_id, name="float")
    login = {"OS_APPLICATION_CREDENTIAL_ID": credential.id, "OS_APPLICATION_CREDENTIAL_SECRET": credential.secret}
    wanted = cluster(pools, access="floating-ips", api_endpoint="vip")
    del wanted["openstack"]["cloud"]
    stack = lab_stack(wanted, {"OS_AUTH_URL": lab.auth_url, **login}, name="float")
    stack.up()
    assert checks.ready_nodes(stack) == {"float-control-1"}
    assert stack.ssh("float-control-1", "pgrep -x etcd || echo none") == "none\n"
    checks.secret_is_encrypted(stack, "float-etcd-1")
    public = stack.outputs["nodes"][0]["public_address"]
    assert stack.kubectl(f"--server=https://{public}:6443", "get", "--raw", "/readyz") == "ok"
    assert "Volume" in " ".join(holdings(member))
    assert credential.secret not in stack.run("pulumi", "stack", "export", "--show-secrets").stdout
    stack.destroy()
    member.identity.delete_application_credential(member.current_user_id, credential)
    assert holdings(member) == []


def test_a_routed_network_that_exists_with_a_direct_endpoint(lab, lab_stack, member):
    neutron, admin = member.network, lab.connect("lab-admin").network
    network = neutron.create_network(name="office")
    subnet = neutron.create_subnet(name="office", network_id=network.id, ip_version=4, cidr="10.9.0.0/24")
    router = neutron.create_router(name="office")
    neutron.add_interface_to_router(router, subnet=subnet.id)
    gateway = {"network_id": admin.find_network("public").id, "enable_snat": False}
    hop = admin.update_router(router.id, external_gateway_info=gateway).external_gateway_info["external_fixed_ips"][0]
    subprocess.run(["ip", "route", "replace", subnet.cidr, "via", hop["ip_address"]], check=True)
    theirs = holdings(member)

    wanted = cluster({"all": {"role": "control-plane"}}, access="routed", api_endpoint="direct", network="office")
    del wanted["openstack"]["external_network"]
    wanted["openstack"]["cloud"] = "lab-tls"  # Its Keystone has a private CA.
    wanted["trusted_cas"] = [certifi.where()]  # Several times what user data can hold.
    stack = lab_stack(wanted, name="routed")
    stack.up()
    assert stack.outputs["api_endpoint"].startswith("https://10.9.0.")
    assert checks.ready_nodes(stack) == {"routed-all-1"} and not list(neutron.ips())
    stack.destroy()
    assert holdings(member) == theirs
    neutron.remove_interface_from_router(router, subnet=subnet.id)
    neutron.delete_router(router)
    neutron.delete_network(network)
