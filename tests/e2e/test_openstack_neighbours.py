"""Two small clusters side by side in one project: one on an office's network, and a throwaway one."""

import base64
import configparser
import json
import subprocess
from unittest import mock

import certifi
import pytest
from keystoneauth1 import session
from keystoneauth1.identity import v3
from openstack.connection import Connection

from kubewright.backends.openstack.credential import CALLS, CINDER, TRIALS, services_without_rules
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import cloud_taint, nodes
from kubewright.render.addons import cloud, source_ranges
from kubewright.steps import chart, cloud_config
from tests.support import checks, project
from tests.support.project import cluster, holdings
from tests.support.stack import eventually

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
def stack(lab_stack, member, office):
    """The cloud's add-ons are switched on once it runs.

    No registry here has the controller's image, so that run ends at its pod, which is kept from asking for it.
    """
    wanted = cluster({"all": {"role": "control-plane"}}, access="routed", api_endpoint="direct", network="office")
    del wanted["openstack"]["external_network"]
    wanted["openstack"]["cloud"] = "lab-tls"  # Its Keystone has a private CA.
    wanted["trusted_cas"] = [certifi.where()]  # Several times what user data can hold.
    stack = lab_stack(wanted, name="routed")
    stack.up()
    absent = {"image": {"repository": "localhost/absent"}, "imagePullPolicy": "Never"}
    stack.cluster["addons"] |= {"cloud_controller": True, "cinder_csi": True, "values": {"cloud-controller": absent}}
    stack.cluster["openstack"]["cloud_conf"] = {"monitor_delay": 7, "rescan_on_resize": True}
    assert "localhost/absent" in stack.refused("up")
    yield stack
    stack.destroy()
    assert holdings(member) == office and credentials(member) == []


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
    node = stack.get("node", NODE)
    assert node["spec"]["providerID"] == f"openstack:///{member.compute.find_server(NODE).id}"
    assert nodes.is_ready(node) and not node["spec"].get("taints")
    assert "--cloud-provider=external" in stack.ssh(NODE, "cat /proc/$(pgrep -x kubelet)/cmdline")
    assert stack.address(NODE) in stack.kubectl("get", "node", NODE, "-o", "wide")
    rules = member.network.security_group_rules(security_group_id=member.network.find_security_group("routed-nodes").id)
    assert {"10.9.0.0/24", "0.0.0.0/0"} <= {rule.remote_ip_prefix for rule in rules if rule.port_range_min == 30000}


@pytest.fixture
def conf(stack, tmp_path):
    """cloud.conf's settings. Its CA is written to `tmp_path`."""
    data = stack.get("--namespace=kube-system", "secret/cloud-config")["data"]
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(base64.b64decode(data["cloud.conf"]).decode())
    conf = {key: json.loads(value) for name in ("Global", "LoadBalancer") for key, value in parser[name].items()}
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(data["ca.crt"]))
    return conf


def test_cloud_conf_logs_in_with_a_credential_of_the_clusters_own(stack, member, conf, tmp_path):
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


def test_the_credential_does_the_add_ons_work_and_no_other(stack, member, conf, tmp_path):
    login = {key.replace("-", "_"): conf[key] for key in ("application-credential-id", "application-credential-secret")}
    caller = session.Session(v3.ApplicationCredential(conf["auth-url"], **login), verify=str(tmp_path / "ca.crt"))
    theirs, server = Connection(session=caller), member.compute.find_server(NODE)
    before = holdings(member)
    assert theirs.compute.get_server(server.id).name == NODE
    balancer = project.service_balancer(theirs, "any", member.network.find_subnet("office"), stack.address(NODE))
    theirs.network.delete_ip(project.service_address(theirs, "any", balancer.vip_port_id))
    theirs.load_balancer.delete_load_balancer(balancer, cascade=True)
    theirs.load_balancer.wait_for_delete(balancer, interval=0.3)
    volume = project.claimed_volume(theirs, "any", "pvc-any")
    theirs.block_storage.extend_volume(volume, 2)
    eventually(lambda: theirs.block_storage.get_volume(volume.id).status != "extending")  # The lab's have no disk.
    project.delete_volume(theirs, volume)
    assert holdings(member) == before

    # With ids that nothing has, so that a credential with too many rights gets a 404 and does no harm.
    nothing = "00000000-0000-4000-8000-000000000000"
    for service, method, path in (
        (member.compute, "DELETE", f"/servers/{nothing}"),
        (member.compute, "POST", f"/servers/{nothing}/action"),
        (member.network, "PUT", f"/ports/{nothing}"),
        (member.network, "DELETE", f"/security-group-rules/{nothing}"),
    ):
        assert caller.request(service.get_endpoint().rstrip("/") + path, method, raise_exc=False).status_code == 401


@pytest.mark.soak
def test_a_service_that_takes_no_access_rules_is_found_out(member):
    """The lab's Glance is one."""
    before = holdings(member)
    with mock.patch.dict(CALLS[CINDER], image=("GET images",)), mock.patch.dict(TRIALS, image="/images"):
        assert list(services_without_rules(member, [CINDER], "trial")) == ["image"]
    assert holdings(member) == before


def test_cloud_conf_has_the_files_options(stack):
    text = base64.b64decode(stack.get("secret/cloud-config", "--namespace=kube-system")["data"]["cloud.conf"]).decode()
    assert 'monitor-delay = "7s"' in text and "[BlockStorage]\nrescan-on-resize = true" in text


def test_a_class_whose_zone_changes_is_made_anew(stack):
    owned = {"name": "zoned", "annotations": {"meta.helm.sh/release-name": "cinder-csi"}}
    stack.apply(plain := cloud.STORAGE_CLASS | {"metadata": owned})
    with stack.live() as cluster, cluster.api() as api:
        chart.drop_changed_classes(api, [plain])
        assert "zoned" in stack.kubectl("get", "storageclasses")
        chart.drop_changed_classes(api, [plain | {"parameters": {"availability": "storage"}}])
    assert "zoned" not in stack.kubectl("get", "storageclasses")


def test_cinders_pods_of_an_earlier_release_lose_the_secret_unless_they_are_kept_to_controllers(stack):
    labels = {"release": "cinder-csi"}

    def workload(kind, name):
        pod = {
            "containers": [{"name": "plugin", "image": "localhost/absent", "imagePullPolicy": "Never"}],
            "volumes": [{"name": cloud.VOLUME, "secret": {"secretName": "cloud-config"}}],
        }
        own = {**labels, "kind": kind}
        spec = {"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}, "spec": pod}}
        metadata = {"name": name, "namespace": "kube-system", "labels": labels}
        return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}

    def pods():
        listed = stack.get("pods", "--namespace=kube-system", "--selector=release=cinder-csi")["items"]
        return sorted(
            (pod["metadata"]["labels"]["kind"], "secret" in pod["spec"]["volumes"][0], pod["spec"].get("nodeSelector"))
            for pod in listed
        )

    stack.apply(workload("DaemonSet", cloud.CINDER_NODE_PLUGIN), workload("Deployment", cloud.CINDER_CONTROLLER))
    try:
        eventually(lambda: pods() == [("DaemonSet", True, None), ("Deployment", True, None)])
        with stack.live() as live, live.api() as api:
            cloud_config.take_from_workers(api)
        assert not [pod for pod in pods() if pod[1] and not pod[2]]
        eventually(lambda: pods() == [("DaemonSet", False, None), ("Deployment", True, cloud.ON_CONTROLLERS)])
    finally:
        stack.kubectl("delete", "daemonsets,deployments", "--namespace=kube-system", "--selector=release=cinder-csi")


@pytest.mark.parametrize(
    ("spec", "annotation", "refused"),
    [
        ({"loadBalancerSourceRanges": ["192.0.2.0/24"]}, None, True),
        ({}, "192.0.2.0/24, 198.51.100.0/24", True),
        ({}, None, False),
        ({"loadBalancerSourceRanges": ["0.0.0.0/0"]}, None, False),
        ({"loadBalancerSourceRanges": ["192.0.2.0/24"], "loadBalancerClass": "example.org/other"}, None, False),
    ],
)
def test_source_ranges_that_ovn_would_ignore_are_refused(stack, spec, annotation, refused):
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "shop", "annotations": {source_ranges.ANNOTATION: annotation} if annotation else {}},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}], **spec},
    }
    done = stack.run("kubectl", "create", "--dry-run=server", "-f", "-", stdin=json.dumps(service), check=False)
    assert (bool(done.returncode), "ovn provider, which ignores" in done.stdout) == (refused, refused), done.stdout
    assert source_ranges.has_ranges(service) == refused


def test_a_controller_that_stays_silent_leaves_no_taint_on_a_live_node(stack):
    with stack.live() as live, live.api() as api, pytest.raises(Diagnosis) as raised:
        cloud_taint.initialise(api, [NODE], 1)
    assert raised.value.seen == f"the cloud controller has not initialised {NODE}"
    assert not stack.get("node", NODE)["spec"].get("taints")
