"""A cluster is built and destroyed in each profile of the lab. Each test starts the lab anew."""

import contextlib
import json

import pytest

from kubewright.backends.openstack import lookups
from tests.lab import control, facts, profiles
from tests.support import checks, project
from tests.support.holdings import holdings
from tests.support.project import cluster
from tests.support.stack import eventually

pytestmark = pytest.mark.soak
ALONE = {"all": {"role": "control-plane"}}
DIRECT = {"access": "floating-ips", "api_endpoint": "direct"}


@pytest.fixture
def cloud(new_stack):
    @contextlib.contextmanager
    def within(profile, wanted, failing=()):
        """Gives a stack that is not built yet and a member's connection. The destroy must leave nothing."""
        with project.running_lab(profile), project.entered() as lab:
            member = lab.connect("lab")
            for service in failing:
                lookups.pass_over(member, service)
            before = holdings(member)
            stack = new_stack(profile, wanted, {"OS_CLIENT_CONFIG_FILE": str(lab.clouds)})
            yield stack, member
            assert checks.all_ready(stack)
            stack.pulumi("preview", "--expect-no-changes")
            stack.destroy()
            assert holdings(member) == before

    return within


def test_every_profile_has_a_test():
    assert {f"test_{name}".replace("-", "_") for name in profiles.NAMES[1:]} <= set(globals())


def test_no_port_security(cloud):
    with cloud("no-port-security", cluster(ALONE, **DIRECT)) as (stack, member):
        plain = member.network.create_network(name="plain")
        assert not plain.is_port_security_enabled
        member.network.delete_network(plain)
        stack.up()
        port = member.network.find_port("no-port-security-all-1")
        assert port.is_port_security_enabled and port.security_group_ids


def test_provider_network(cloud):
    """Its Octavia is in the catalog, and does not answer."""
    with cloud("provider-network", cluster(ALONE, api_endpoint="vip"), ["load-balancer"]) as (stack, _):
        assert "no routers or floating IPs; set `access: routed`" in stack.refused()
        settings = stack.cluster["openstack"]
        settings |= {"access": "routed", "network": settings.pop("external_network")}
        said = stack.refused("up")
        assert "'public' is another project's" in said and "use `octavia` or `direct`" in said
        assert "allowed_address_pairs" in said and "403" in said  # As it warned.
        settings["api_endpoint"] = "direct"
        assert "another project's" not in stack.up()
        assert stack.address("provider-network-all-1").startswith(facts.PUBLIC_NETWORK.removesuffix("0/24"))


def test_private_ca(cloud):
    """Only the internal endpoints can be reached."""
    with cloud("private-ca", cluster(ALONE, access="floating-ips")) as (stack, _):
        clouds = json.loads(control.ACCESS.joinpath("clouds.yaml").read_text())
        clouds["clouds"]["lab"] |= {"verify": False, "cacert": None}
        (stack.folder / "unverified.yaml").write_text(json.dumps(clouds))
        with stack.for_a_moment() as wanted, pytest.MonkeyPatch.context() as patch:
            wanted["addons"]["cloud_controller"] = True
            wanted["openstack"]["cloud_conf"] = {"os_endpoint_type": "internal"}
            stack.write(wanted)
            stack.pulumi("preview")
            patch.setitem(stack.env, "OS_CLIENT_CONFIG_FILE", str(stack.folder / "unverified.yaml"))
            assert "the add-ons could not verify the certificate" in stack.refused()
        stack.up()


def test_soft_delete(cloud):
    pools, worker = {**ALONE, "work": {"role": "worker"}}, "soft-delete-work-1"
    with cloud("soft-delete", cluster(pools, **DIRECT)) as (stack, member):
        stack.up()
        servers = [member.compute.find_server(name).id for name in stack.nodes()]
        stack.cluster["pools"]["work"]["replace"] = {"1": 1}
        stack.up()
        servers.append(member.compute.find_server(worker).id)
        assert len(set(servers)) == 3
        member.compute.delete_server(servers[-1])
        member.compute.wait_for_server(member.compute.get_server(servers[-1]), "SOFT_DELETED", interval=0.5)
        assert f"openstack server restore {servers[-1]}" in stack.refused().replace("\n", "")
        member.compute.restore_server(servers[-1])
        member.compute.wait_for_server(member.compute.get_server(servers[-1]), interval=0.5)
        stack.up()
        eventually(lambda: checks.all_ready(stack))


def test_volume_zones(cloud):
    pools = {"all": {"role": "control-plane", "zones": ["nova"], "boot_volume": {"size": 20}}}
    with cloud("volume-zones", cluster(pools, **DIRECT)) as (stack, member):
        with stack.for_a_moment() as wanted:
            wanted["addons"]["cinder_csi"] = True
            stack.write(wanted)
            assert "availability" in (said := stack.pulumi("preview", "--diff").stdout), said
            wanted["openstack"]["volume_zone"] = "nova"
            assert "there is no volume zone 'nova'; use one of: storage" in stack.refused()
        stack.up()
        assert [each.availability_zone for each in member.block_storage.volumes()] == ["storage"]


def test_no_octavia(cloud):
    """Its Cinder is in the catalog, and does not answer."""
    with cloud("no-octavia", cluster(ALONE, access="floating-ips"), ["block-storage"]) as (stack, _):
        assert "this region has no Octavia; use `vip` or `direct`" in stack.refused()
        stack.cluster["openstack"]["api_endpoint"] = "vip"
        stack.up()
    assert "block-storage service fails, and is passed over" in stack.printed


def test_busy(cloud):
    """The provider gives up at a 503, and the next `up` goes on from there. kubewright's own requests never fail."""
    with cloud("busy", cluster(ALONE, access="floating-ips")) as (stack, _):
        for _ in range(2):
            done = stack.pulumi("up", "--yes", "--skip-preview", check=False)
            assert "openstack: cannot" not in done.stdout and "cannot log in" not in done.stdout, done.stdout
            assert not done.returncode or "but got 503" in done.stdout, done.stdout
        stack.up()
        answers = {(line[:3], "gophercloud" in line) for line in (control.logs() / "proxy.log").read_text().split("\n")}
        assert answers >= {(status, by_provider) for status in ("429", "503") for by_provider in (True, False)}
