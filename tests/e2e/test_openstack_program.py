"""A program that makes its own network, then two clusters on it."""

import json

import pytest

from tests.support.project import holdings
from tests.support.stack import VERSION

pytestmark = pytest.mark.soak

CLUSTERS = ("blue", "green")
SECRET = "a-licence-that-only-the-nodes-may-see"
PROGRAM = """
import pulumi
import pulumi_openstack as openstack
from pulumi_command import local
from pulumi_openstack import networking

from kubewright.components import Cluster

config = pulumi.Config()
own = pulumi.ResourceOptions(provider=openstack.Provider("own", cloud="lab"))
network = networking.Network("shared", admin_state_up=True, opts=own)
subnet = networking.Subnet("shared", network_id=network.id, cidr="10.8.0.0/24", ip_version=4, opts=own)
router = networking.Router("shared", admin_state_up=True, external_network_id=config.require("external"), opts=own)
interface = networking.RouterInterface("shared", router_id=router.id, subnet_id=subnet.id, opts=own)
group = networking.SecGroup("shared", opts=own)

# It fails unless the API answers: when it is made, and when it is deleted.
ASK = 'file=$(mktemp); trap "rm $file" EXIT; cat >"$file"; kubectl --kubeconfig "$file" get --raw /readyz'

for name in ("blue", "green"):
    cluster = Cluster(
        name,
        name=name,
        kubernetes={"version": config.require("version")},
        addons={"metrics_server": False},
        ttl="1d",
        openstack={
            "cloud": "lab",
            "subnet": interface.subnet_id,
            "external_network": "public",
            "image": "debian-13",
            "access": "floating-ips",
            "api_endpoint": "direct",
        },
        pools={
            "all": {
                "role": "control-plane",
                "count": 1,
                "flavor": "m1.small",
                "security_groups": [group.id],
                "files": [{"path": "/etc/licence", "content": config.require_secret("licence")}],
            }
        },
    )
    cluster.export()
    local.Command(f"ask-{name}", create=ASK, delete=ASK, stdin=cluster.kubeconfig)
    pulumi.export(f"{name}_ids", [cluster.subnet_id, cluster.machines[f"{name}-all-1"].id])

pulumi.export("own", {"subnet": subnet.id, "group": group.id})
"""


def test_a_program_makes_its_own_network_and_two_clusters_on_it(lab_stack, member):
    before = holdings(member)
    stack = lab_stack({}, name="program")
    (stack.folder / "config/program.yaml").unlink()
    (stack.folder / "config").rmdir()
    (stack.folder / "__main__.py").write_text(PROGRAM)
    stack.pulumi("config", "set", "version", VERSION)
    stack.pulumi("config", "set", "external", member.network.find_network("public").id)
    stack.run("pulumi", "config", "set", "--secret", "licence", stdin=SECRET)

    preview = stack.pulumi("preview", "--diff").stdout
    assert all(f"{name}/{name}-all-1/join" in preview for name in CLUSTERS)
    assert "Not known until `up`" in preview and holdings(member) == before

    try:
        stack.pulumi("up", "--yes", "--skip-preview")
        outputs = json.loads(stack.run("pulumi", "stack", "output", "--json", "--show-secrets", merged=False).stdout)
        assert "kubeconfig" not in outputs
        for name in CLUSTERS:
            node, (subnet, server) = f"{name}-all-1", outputs[f"{name}_ids"]
            [port] = member.network.ports(device_id=server)
            assert subnet == port.fixed_ips[0]["subnet_id"] == outputs["own"]["subnet"]
            assert outputs["own"]["group"] in port.security_group_ids
            (stack.folder / "kubeconfig").touch(mode=0o600)
            (stack.folder / "kubeconfig").write_text(outputs[f"{name}_kubeconfig"])
            assert [each["metadata"]["name"] for each in stack.get("nodes")["items"]] == [node]
            (stack.folder / "ssh_config").write_text(outputs[f"{name}_ssh_config"])
            assert stack.ssh(node, "cat /etc/licence") == SECRET
            assert node in stack.kubewright("status", "--cluster", name).stdout

        assert "pick one with --cluster" in stack.kubewright("status", check=False).stderr
        findings = json.loads(stack.kubewright("doctor", "--cluster", "green", "--json", check=False).stdout)
        assert "blue" not in json.dumps(findings)
        stack.kubewright("backup", "--cluster", "green", "green.db")
        assert (stack.folder / "green.db").stat().st_size
        planned = stack.kubewright("plan", "--json").stdout
        stack.pulumi("preview", "--expect-no-changes")
        files = [file for folder in ("state", ".kubewright") for file in (stack.folder / folder).rglob("*")]
        written = b"".join(file.read_bytes() for file in files if file.is_file())
        assert b"blue-all-1" in written and SECRET.encode() not in written
        assert SECRET not in stack.state() + stack.printed + planned
    finally:
        stack.destroy()
    assert holdings(member) == before
