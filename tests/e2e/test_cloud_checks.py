"""What a preview says about the lab cloud, before anything is created."""

import json
from contextlib import ExitStack

import pytest

from kubewright.state.servers import CLUSTER, CLUSTER_ID
from tests.lab import facts


def cluster(name, pools=None, ranges=None, **openstack):
    settings = {"cloud": "lab", "external_network": "public", "image": "debian-13", **openstack}
    pools = {"control": {"role": "control-plane"}, **(pools or {})}
    return {
        "name": name,
        "network": ranges or {},
        "openstack": {key: value for key, value in settings.items() if value is not None},
        "pools": {key: {"role": "worker", "count": 1, "flavor": "m1.small", **pool} for key, pool in pools.items()},
    }


def refused(stack):
    result = stack.pulumi("preview", check=False)
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stdout and "openstack:networking" not in result.stdout, result.stdout
    return result.stdout


def line(text, start):
    found = [each.strip() for each in text.splitlines() if start in each]
    assert found, text
    return found[0]


def accepted(stack):
    assert "openstack:compute:Instance" in stack.pulumi("preview").stdout.replace("/instance:", ":")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def upload(member, cleanup):
    def image(name, **properties):
        body = {"name": name, "disk_format": "raw", "container_format": "bare", **properties}
        made = member.image.post("/images", json=body).json()["id"]
        cleanup.callback(member.image.delete_image, made)
        headers = {"Content-Type": "application/octet-stream"}
        assert member.image.put(f"/images/{made}/file", data=bytes(1024), headers=headers).ok
        return made

    return image


def test_wrong_names_come_at_once_with_what_exists(lab_stack):
    pool = {"flavor": "m1.hug", "zones": ["mars"], "security_groups": ["web"], "boot_volume": {"size": 5, "type": "x"}}
    spec = cluster("names", {"work": pool}, image="debian13", external_network="pub", octavia={"provider": "f5"})
    said = refused(lab_stack(spec))
    assert "debian-13" in line(said, "openstack.image: there is no image 'debian13'")
    assert "public" in line(said, "openstack.external_network:")
    assert "ovn" in line(said, "openstack.octavia.provider:")
    assert "m1.large" in line(said, "pools.work.flavor:")
    assert "nova" in line(said, "pools.work.zones:")
    assert "standard" in line(said, "pools.work.boot_volume.type:")
    assert "'web'" in line(said, "pools.work.security_groups:")


@pytest.mark.soak
def test_images_that_are_ambiguous_unclear_or_unfit(lab_stack, upload):
    twins = [upload("twin", os_distro="debian") for _ in range(2)]
    upload("golden")
    pools = {
        "twin": {"image": "twin"},
        "golden": {"image": "golden"},
        "power": {"image": upload("power", os_distro="debian", architecture="ppc64le")},
        "big": {"image": upload("big", os_distro="debian", min_disk=500)},
    }
    said = refused(lab_stack(cluster("images", pools)))
    assert all(twin in line(said, "pools.twin.image: 2 images") for twin in twins)
    assert "`image_format`" in line(said, "pools.golden:")
    assert "ppc64le" in line(said, "pools.power:")
    assert "500 GiB" in line(said, "pools.big:")


@pytest.mark.soak
def test_quotas_and_a_range_that_holds_the_cloud(lab_stack):
    pools = {"work": {"count": 60, "flavor": "m1.large", "boot_volume": {"size": 100}}}
    said = refused(lab_stack(cluster("quota", pools, {"pods": f"{facts.ADDRESS[:-1]}0/16"}, access="floating-ips")))
    for name, added in {"instances": 61, "cores": 241, "volumes": 60, "gigabytes": 6000, "floatingip": 62}.items():
        assert f"adds {added}," in line(said, f"quota {name}:")
    assert f"endpoint {facts.ADDRESS}" in line(said, "network.pods:")


def test_an_existing_network_without_a_router_and_servers_of_another_state(lab_stack, member, cleanup):
    network = member.network.create_network(name="island")
    cleanup.callback(member.network.delete_network, network)
    member.network.create_subnet(name="island", network_id=network.id, ip_version=4, cidr="10.96.5.0/24")
    server = member.compute.create_server(
        name="taken-control-1",
        image_id=member.image.find_image("debian-13").id,
        flavor_id=member.compute.find_flavor("m1.small").id,
        networks="none",
        metadata={CLUSTER_ID: "0123456789abcdef", CLUSTER: "taken"},
    )
    cleanup.callback(member.compute.wait_for_delete, server)
    cleanup.callback(member.compute.delete_server, server)
    said = refused(lab_stack(cluster("taken", network="island")))
    assert "taken-control-1" in line(said, "that this stack did not make")
    assert "is on no router" in line(said, "openstack.subnet:")
    assert "the nodes' subnet 10.96.5.0/24" in line(said, "network.services:")


def variables(lab, **changes):
    given = facts.credentials(facts.MEMBER, lab.auth_url) | changes
    return {f"OS_{key.upper()}": value for key, value in given.items() if value}


def test_a_wrong_password_is_named_and_not_shown(lab, lab_stack):
    said = refused(lab_stack(cluster("password", cloud=None), variables(lab, password="not-this-one")))
    assert "refuses the credentials in the OS_* variables" in said
    assert "not-this-one" not in said


@pytest.mark.soak
def test_a_wrong_region_lists_the_right_one(lab_stack):
    assert facts.REGION in line(refused(lab_stack(cluster("region", region="Mars"))), "openstack.region:")


@pytest.mark.soak
def test_variables_do_and_an_override_settles_an_unclear_image(lab, lab_stack, upload):
    pools = {"work": {"image": upload("golden"), "image_format": "ignition", "login_user": "core"}}
    accepted(lab_stack(cluster("variables", pools, cloud=None), variables(lab)))


@pytest.mark.soak
def test_a_token_does(lab, lab_stack, member):
    token = {"OS_AUTH_URL": lab.auth_url, "OS_TOKEN": member.auth_token, "OS_PROJECT_ID": member.current_project_id}
    accepted(lab_stack(cluster("token", cloud=None, api_endpoint="vip"), token))


@pytest.mark.soak
def test_an_application_credential_does(lab, lab_stack, member, cleanup, tmp_path):
    made = member.identity.create_application_credential(member.current_user_id, "checks")
    cleanup.callback(member.identity.delete_application_credential, member.current_user_id, made)
    auth = {
        "auth_url": lab.auth_url,
        "application_credential_id": made.id,
        "application_credential_secret": made.secret,
    }
    clouds = tmp_path / "clouds.yaml"
    clouds.write_text(json.dumps({"clouds": {"robot": {"auth": auth, "region_name": facts.REGION}}}))
    accepted(lab_stack(cluster("robot", cloud="robot"), {"OS_CLIENT_CONFIG_FILE": str(clouds)}))


@pytest.mark.soak
def test_a_private_ca_is_needed_and_honoured(lab, lab_stack):
    untrusted = variables(lab, auth_url=facts.TLS_AUTH_URL)
    assert "OS_CACERT" in refused(lab_stack(cluster("untrusted", cloud=None), untrusted))
    accepted(lab_stack(cluster("trusted", cloud="lab-tls")))


def test_the_add_ons_login_is_checked(lab, lab_stack, member, cleanup):
    made = member.identity.create_application_credential(member.current_user_id, "restricted")
    cleanup.callback(member.identity.delete_application_credential, member.current_user_id, made)
    login = {"OS_APPLICATION_CREDENTIAL_ID": made.id, "OS_APPLICATION_CREDENTIAL_SECRET": made.secret}
    wanted = {**cluster("login", cloud=None), "addons": {"cloud_controller": True}}
    stack = lab_stack(wanted, {"OS_AUTH_URL": lab.auth_url, **login, "OWN_ID": made.id, "OWN_SECRET": "not-this-one"})
    assert "cannot make one" in line(refused(stack), "openstack.application_credential: is missing")
    stack.cluster["openstack"]["application_credential"] = {"id_env": "OWN_ID", "secret_env": "OWN_SECRET"}
    said = stack.refused()
    assert "refuses it" in line(said, "openstack.application_credential:") and "not-this-one" not in said
    stack.env["OWN_SECRET"] = made.secret
    said = stack.pulumi("preview", "--diff").stdout
    assert "cloud-config" in said and "ApplicationCredential" not in said and made.secret not in said
