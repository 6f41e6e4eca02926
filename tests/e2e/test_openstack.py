"""Clusters in the lab cloud, built by an ordinary member of a project."""

import json
from unittest import mock

import pytest

from tests.lab import facts
from tests.support import checks, project
from tests.support.holdings import holdings as by_id
from tests.support.project import cluster, holdings
from tests.support.stack import changed, eventually
from tests.support.traffic import Traffic

DEBIAN_12, IGNITION = "cloud-bookworm-1", "cloud-flatcar-1"
NEED_THREE = ("test_a_deleted_controller", "test_a_new_flavor")


@pytest.fixture(scope="module")
def elsewhere(lab, member):
    with project.another_project(lab, member) as other:
        yield {"OS_PROJECT_ID": other}


@pytest.fixture(scope="module")
def stack(lab_stack, member, elsewhere, request):
    """Only the soak's replacements need three controllers. Its destroy, with that one's checks, ends the module."""
    assert holdings(member) == []
    soaking = any(item.name.startswith(NEED_THREE) for item in request.session.items)
    pools = {
        "control": {"role": "control-plane", "count": 3 if soaking else 1},
        "bookworm": {"role": "worker", "image": "debian-12"},
        "flatcar": {"role": "worker", "image": "flatcar-like"},
    }
    stack = lab_stack(cluster(pools, access="bastion", api_endpoint="octavia"), name="cloud")
    stack.kill_up_at(r"/port created")
    stack.early_state = project.state(stack)
    stack.up()
    stack.first_systems = {node["status"]["nodeInfo"]["osImage"] for node in stack.get("nodes")["items"]}
    yield stack
    others_things_stop_a_destroy_by_name_before_anything_goes(stack, member)
    a_destroy_that_leaves_servers_keeps_the_cas(stack, member, elsewhere)
    a_dead_clusters_destroy_removes_its_services_keeps_its_volumes_and_spares_anothers(stack, member)


def test_a_killed_up_is_finished_with_every_node_ready_and_nothing_twice(stack, member):
    assert checks.all_ready(stack)
    machines = len(stack.nodes()) + 1  # With the bastion.
    named = [thing for thing in holdings(member) if thing.startswith(("Server ", "Port cloud-", "LoadBalancer"))]
    assert len(named) == len(set(named)) == 2 * machines + 1


def test_three_systems_make_one_cluster(stack):
    assert stack.first_systems == {
        "Debian GNU/Linux 13 (trixie)",
        "Debian GNU/Linux 12 (bookworm)",
        "Flatcar-like test image",
    }
    bare = (
        "for tool in python3 openssl cloud-init apt-get; do command -v $tool || true; done; touch /usr/x 2>&1 || true"
    )
    assert (
        stack.ssh(IGNITION, f"{bare}; echo $SUDO_USER") == "touch: cannot touch '/usr/x': Read-only file system\ncore\n"
    )


def test_a_service_answers_by_name_from_another_node(stack):
    checks.kubelets_are_verified(stack)
    checks.service_answers(stack, DEBIAN_12, IGNITION)
    link, network = stack.ssh(IGNITION, "cat /sys/class/net/eth0/mtu /etc/cni/net.d/*.conflist").split("\n", 1)
    assert (link, json.loads(network)["plugins"][0]["mtu"]) == ("1442", 1392)


def test_a_secret_is_unreadable_in_etcd(stack):
    checks.secret_is_encrypted(stack, "cloud-control-1")


def test_etcd_is_closed_to_workers(stack):
    reach = f"curl -sk --connect-timeout 2 -o /dev/null https://{stack.address('cloud-control-1')}:%d; echo $?"
    timed_out = "28"
    assert stack.ssh(DEBIAN_12, f"set +e; {reach % 6443}; {reach % 2379}").split() == ["0", timed_out]


def test_a_second_preview_is_empty_and_a_refresh_with_the_image_and_network_renamed_replaces_nothing(
    stack, lab, member
):
    stack.pulumi("preview", "--expect-no-changes")
    glance = lab.connect("lab-admin").image
    image = glance.find_image("debian-12")
    glance.update_image(image, name="retired")
    before = by_id(member)
    try:
        project.rename_network(lab, member, "cloud", "renamed")
        said = stack.up("--refresh")
    finally:
        glance.update_image(image.id, name="debian-12")
    assert changed(said) == set() and "replace" not in said and by_id(member) == before


def test_a_state_older_than_the_cluster_is_refused_and_deletes_nothing(stack, member):
    before = by_id(member)
    with project.state_put_back(stack):
        project.import_state(stack, stack.early_state)
        planned = stack.kubewright("plan", check=False)
        assert planned.returncode == 2 and "state has lost live servers" in planned.stderr
        assert f"the server {DEBIAN_12} ({servers(member)[DEBIAN_12]})" in stack.refused("up")
    assert by_id(member) == before and checks.all_ready(stack)


def test_another_projects_variable_stops_a_destroy_and_a_refresh_with_it_costs_no_server(stack, member, elsewhere):
    before = by_id(member)
    with project.state_put_back(stack):
        with mock.patch.dict(stack.env, elsewhere):
            done = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
            assert done.returncode and "unset OS_PROJECT_ID" in done.stdout
        project.refresh_elsewhere(stack, elsewhere)
        assert "state has lost live servers" in stack.refused("up")
    assert by_id(member) == before


def test_a_leftover_is_in_the_plan_and_goes_only_once_every_guard_has_passed(stack, member):
    before, ours = by_id(member), member.network.find_port(DEBIAN_12)
    left = member.network.create_port(name="cloud-late-1", network_id=ours.network_id, description=ours.description)
    planned = stack.kubewright("plan", "--json", check=False)
    assert planned.returncode == 4
    assert json.loads(planned.stdout)["data_loss"] == [
        {"kind": "leftover", "names": [f"port cloud-late-1 ({left.id})"]}
    ]
    held, pools = by_id(member), stack.cluster["pools"]
    with mock.patch.dict(pools, {"successors": pools["control"]}):
        del pools["control"]
        assert "every etcd member would go at once" in stack.refused("up")
    assert by_id(member) == held
    assert changed(stack.up()) == {"leftovers"} and by_id(member) == before


def test_the_same_cluster_under_another_state_is_refused(stack, lab_stack):
    assert "cloud-control-1" in lab_stack(stack.cluster, name="cloud").refused()


def servers(member):
    return {server.name: server.id for server in member.compute.servers()}


def etcd(stack):
    listed = json.loads(stack.etcdctl("cloud-control-1", "member list -w json"))
    return listed["header"]["cluster_id"], sorted(each["name"] for each in listed["members"])


@pytest.fixture(scope="module")
def traffic(stack):
    return Traffic(stack, node_ports=False)


@pytest.mark.soak
def test_a_deleted_controller_is_rebuilt_and_a_new_image_replaces_a_worker(stack, member, traffic):
    before, members = servers(member), etcd(stack)
    stack.cluster["pools"]["bookworm"]["image"] = "debian-13"
    with traffic.running(service_gap=15):
        lost = member.compute.get_server(before["cloud-control-1"])
        member.compute.delete_server(lost)
        member.compute.wait_for_delete(lost)
        stack.up("--refresh")
    assert {name for name, server in servers(member).items() if server != before[name]} == {
        "cloud-control-1",
        DEBIAN_12,
    }
    assert etcd(stack) == members and checks.all_ready(stack)
    assert "trixie" in stack.get("node", DEBIAN_12)["status"]["nodeInfo"]["osImage"]


@pytest.mark.soak
def test_a_new_flavor_replaces_live_controllers_in_turn(stack, member, traffic):
    before, members = servers(member), etcd(stack)
    stack.cluster["pools"]["control"]["flavor"] = "m1.medium"
    with traffic.running(service_gap=15):
        stack.up()
    replaced = {name for name, server in servers(member).items() if server != before[name]}
    assert replaced == set(stack.nodes("control-plane"))
    assert {
        server.name for server in member.compute.servers() if server.flavor.original_name == "m1.medium"
    } == replaced
    assert etcd(stack) == members and checks.all_ready(stack)


def test_no_secret_shows(stack):
    checks.no_secret_shows(stack)


def others_things_stop_a_destroy_by_name_before_anything_goes(stack, member):
    neutron, subnet = member.network, member.network.find_subnet("cloud")
    port = neutron.create_port(name="their-database", network_id=subnet.network_id)
    # Another stack's, of the same name.
    balancer = project.service_balancer(member, "cloud-0123456789abcdef", subnet)
    before = holdings(member)
    done = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert done.returncode and f"the port their-database ({port.id}) is on the network cloud" in done.stdout
    assert f"the load balancer {balancer.name} ({balancer.id})" in done.stdout
    assert holdings(member) == before
    neutron.delete_port(port)
    member.load_balancer.delete_load_balancer(balancer, cascade=True)
    member.load_balancer.wait_for_delete(balancer, interval=0.5)


def a_destroy_that_leaves_servers_keeps_the_cas(stack, member, elsewhere):
    before = servers(member)
    project.refresh_elsewhere(stack, elsewhere)
    done = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert done.returncode and f"the server cloud-control-1 ({before['cloud-control-1']})" in done.stdout, done.stdout
    kept = {"root-ca-1", "root-ca-1-key", "etcd-ca-1", "etcd-ca-1-key", "encryption-1", "login-key-1"}
    assert kept <= set(project.resources(project.state(stack))) and servers(member) == before


def a_dead_clusters_destroy_removes_its_services_keeps_its_volumes_and_spares_anothers(stack, member):
    ours, theirs = project.cloud_name(stack), "cloud-0123456789abcdef"
    balancer = project.service_balancer(member, ours, member.network.find_subnet("cloud"), stack.address(DEBIAN_12))
    project.service_address(member, ours, balancer.vip_port_id)
    address = project.service_address(member, theirs)
    volumes = [project.claimed_volume(member, name, f"pvc-{name}") for name in (ours, theirs)]
    for server in member.compute.servers():
        member.compute.delete_server(server)
    eventually(lambda: not servers(member))
    said = stack.destroy()
    assert f"deleted the load_balancer {balancer.name}" in said
    assert f"kept the volume pvc-{ours} ({volumes[0].id}, 1 GiB)" in said and theirs not in said
    assert holdings(member) == sorted([f"FloatingIP {address.name}", *(f"Volume {each.name}" for each in volumes)])
    member.network.delete_ip(address)
    for volume in volumes:
        project.delete_volume(member, volume)


@pytest.mark.soak
def test_a_half_built_stack_stays_in_its_project_and_is_destroyed_with_what_its_state_missed(
    lab_stack, member, elsewhere
):
    before, wanted = by_id(member), cluster({"control": {"role": "control-plane"}})
    del wanted["openstack"]["cloud"]
    login = {f"OS_{key.upper()}": value for key, value in facts.credentials(facts.MEMBER).items()}
    stack = lab_stack(wanted, login, name="half")
    stack.kill_up_at(r"/listener created")
    assert any(thing.startswith("Port half-") for thing in holdings(member))
    with mock.patch.dict(stack.env, elsewhere):
        stack.pulumi("refresh", "--yes", "--skip-preview", "--clear-pending-creates")
    assert "half-control-1/port" in project.resources(project.state(stack))
    stack.destroy()
    assert by_id(member) == before
