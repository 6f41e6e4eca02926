"""Two small clusters side by side in one project: one on an office's network, and a throwaway one."""

import base64
import configparser
import json
import subprocess

import certifi
import pytest
from keystoneauth1 import session
from keystoneauth1.identity import v3

from kubewright.diagnosis import Diagnosis
from kubewright.remote import cloud_taint, nodes
from tests.support import checks, project
from tests.support.project import cluster, holdings

NODE = "routed-all-1"


@pytest.fixture(scope="module")
def office(lab, member):
    """A network that exists, and that this machine has a route to. Gives what the project then holds."""
    neutron, admin = member.network, lab.connect("lab-admin").network
    network = neutron.create_network(name="office")
    subnet = neutron.create_subnet(name="office", network_id=network.id, ip_version=4, cidr="10.9.0.0/24")
    router = neutron.create_router(name="office")
    neutron.add_interface_to_router(router, subnet=subnet.id)
    gateway = {"network_id": admin.find_network("public").id, "enable_snat": False}
    hop = admin.update_router(router.id, external_gateway_info=gateway).external_gateway_info["external_fixed_ips"][0]
    subprocess.run(["ip", "route", "replace", subnet.cidr, "via", hop["ip_address"]], check=True)
    yield holdings(member)
    neutron.remove_interface_from_router(router, subnet=subnet.id)
    neutron.delete_router(router)
    neutron.delete_network(network)


@pytest.fixture(scope="module")
def stack(lab_stack, office):
    wanted = cluster({"all": {"role": "control-plane"}}, access="routed", api_endpoint="direct", network="office")
    del wanted["openstack"]["external_network"]
    wanted["openstack"]["cloud"] = "lab-tls"  # Its Keystone has a private CA.
    wanted["trusted_cas"] = [certifi.where()]  # Several times what user data can hold.
    stack = lab_stack(wanted, name="routed")
    stack.up()
    return stack


def test_a_routed_network_that_exists_with_a_direct_endpoint(stack, member):
    assert stack.outputs["api_endpoint"].startswith("https://10.9.0.")
    assert checks.ready_nodes(stack) == {NODE} and not list(member.network.ips())


def test_a_throwaway_cluster_with_floating_ips_a_vip_and_etcd_apart_is_reaped_with_its_volumes(
    stack, lab, lab_stack, member
):
    neighbours_volume = project.claimed_volume(member, project.cloud_name(stack), "pvc-neighbour")
    neighbour = holdings(member)
    pools = {
        "control": {"role": "control-plane"},
        "etcd": {"role": "etcd", "boot_volume": {"size": 10, "type": "standard"}},
    }
    credential = member.identity.create_application_credential(member.current_user_id, name="float")
    login = {"OS_APPLICATION_CREDENTIAL_ID": credential.id, "OS_APPLICATION_CREDENTIAL_SECRET": credential.secret}
    wanted = {**cluster(pools, access="floating-ips", api_endpoint="vip"), "ttl": "1s"}
    del wanted["openstack"]["cloud"]
    brief = lab_stack(wanted, {"OS_AUTH_URL": lab.auth_url, **login, **stack.shared_state()}, name="float")
    brief.up()
    assert checks.ready_nodes(brief) == {"float-control-1"}
    assert brief.ssh("float-control-1", "pgrep -x etcd || echo none") == "none\n"
    checks.secret_is_encrypted(brief, "float-etcd-1")
    public = brief.outputs["nodes"][0]["public_address"]
    assert brief.kubectl(f"--server=https://{public}:6443", "get", "--raw", "/readyz") == "ok"
    assert len(list(member.block_storage.volumes())) == 2
    assert credential.secret not in brief.run("pulumi", "stack", "export", "--show-secrets").stdout

    cinder, claimed = member.block_storage, project.claimed_volume(member, project.cloud_name(brief), "pvc-brief")
    snapshot = cinder.create_snapshot(name="snapshot-brief", volume_id=claimed.id, metadata=claimed.metadata)
    cinder.wait_for_status(snapshot, interval=0.3)
    reaped = brief.kubewright("reap", "--remove")
    assert reaped.stdout.startswith("float: destroyed") and "deleted the volume pvc-brief" in reaped.stderr
    member.identity.delete_application_credential(member.current_user_id, credential)
    assert holdings(member) == neighbour and checks.all_ready(stack)
    assert [each["name"] for each in json.loads(stack.run("pulumi", "stack", "ls", "--json").stdout)] == ["routed"]
    project.delete_volume(member, neighbours_volume)


def credentials(member):
    return list(member.identity.application_credentials(member.current_user_id))


def test_switching_the_cloud_controller_on_prepares_a_live_cluster_and_does_it_no_harm(stack, member):
    """No registry here has its image, so the run ends at its pod, which is kept from asking for it."""
    absent = {"image": {"repository": "localhost/absent"}, "imagePullPolicy": "Never"}
    stack.cluster["addons"] |= {"cloud_controller": True, "values": {"cloud-controller": absent}}
    assert "localhost/absent" in stack.refused("up")

    node = stack.get("node", NODE)
    assert node["spec"]["providerID"] == f"openstack:///{member.compute.find_server(NODE).id}"
    assert nodes.is_ready(node) and not node["spec"].get("taints")
    assert "--cloud-provider=external" in stack.ssh(NODE, "cat /proc/$(pgrep -x kubelet)/cmdline")
    assert stack.address(NODE) in stack.kubectl("get", "node", NODE, "-o", "wide")
    rules = member.network.security_group_rules(security_group_id=member.network.find_security_group("routed-nodes").id)
    assert {"10.9.0.0/24", "0.0.0.0/0"} <= {rule.remote_ip_prefix for rule in rules if rule.port_range_min == 30000}


def test_cloud_conf_logs_in_with_a_credential_of_the_clusters_own(stack, member, tmp_path):
    data = stack.get("--namespace=kube-system", "secret/cloud-config")["data"]
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(base64.b64decode(data["cloud.conf"]).decode())
    conf = {key: json.loads(value) for name in ("Global", "LoadBalancer") for key, value in parser[name].items()}
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(data["ca.crt"]))
    assert conf["ca-file"] == "/etc/config/ca.crt" and "BEGIN CERTIFICATE" in (tmp_path / "ca.crt").read_text()
    secret = conf["application-credential-secret"]
    login = v3.ApplicationCredential(
        conf["auth-url"],
        application_credential_id=conf["application-credential-id"],
        application_credential_secret=secret,
    )
    neutron = {"service_type": "network", "interface": conf["os-endpoint-type"], "region_name": conf["region"]}
    answer = session.Session(login, verify=str(tmp_path / "ca.crt")).get(
        f"/v2.0/subnets/{conf['subnet-id']}", endpoint_filter=neutron
    )
    assert answer.json()["subnet"]["name"] == "office"
    assert (conf["lb-provider"], conf["lb-method"]) == ("ovn", "SOURCE_IP_PORT")
    assert [each.id for each in credentials(member)] == [conf["application-credential-id"]]
    assert secret not in stack.printed + stack.run("pulumi", "stack", "export").stdout


def test_a_controller_that_stays_silent_leaves_no_taint_on_a_live_node(stack):
    with stack.live() as live, live.api() as api, pytest.raises(Diagnosis) as raised:
        cloud_taint.initialise(api, [NODE], 1)
    assert raised.value.seen == f"the cloud controller has not initialised {NODE}"
    assert not stack.get("node", NODE)["spec"].get("taints")


def test_destroy_leaves_the_offices_network_and_no_credential(stack, member, office):
    stack.destroy()
    assert holdings(member) == office and credentials(member) == []
