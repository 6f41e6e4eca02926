"""Clusters among a program's own resources, on the real engine and plugins. The cloud is a recorded, read-only one."""

import json
from base64 import b64decode

import pytest
import yaml

from kubewright.state.export import Export
from kubewright.steps.stored_cluster import StoredCluster
from tests.contract.test_stored_releases import opened  # noqa: F401
from tests.e2e.test_openstack_program import PROGRAM, SECRET
from tests.graph.samples import host_key
from tests.support import release
from tests.support.stack import VERSION

#: The subnet's id comes from a resource that `up` can make without a cloud.
FROM_A_COMMAND = """
import signal

import pulumi
from pulumi_command import local

from kubewright.components import Cluster

signal.signal(signal.SIGINT, signal.SIG_DFL)  # As the program that `init` writes.
config = pulumi.Config()
attached = local.Command("attached", create="true")
subnet = local.Command("subnet", create=f"echo {config.require('subnet')}")
Cluster(
    "cluster",
    extends="config/cluster.yaml",
    openstack={"subnet": subnet.stdout},
    opts=pulumi.ResourceOptions(depends_on=[attached]),
)
"""
ON_A_HOST = """
from pulumi_command import local

from kubewright.components import Cluster

host = {"address": "127.0.0.1", "port": 2222, "internal_address": "192.0.2.10", "host_key": "HOST_KEY"}
cluster = Cluster(
    "cluster",
    name="one",
    ssh={"user": "ops"},
    api={"dns_name": "api.example.org"},
    kubernetes={"version": "1.34.3"},
    pools={"all": {"role": "control-plane", "hosts": {"1": host}}},
)
cluster.export()
local.Command("user", create="true", stdin=cluster.kubeconfig)
"""


@pytest.fixture
def commit():
    return release.LATEST


@pytest.fixture
def stack(opened):  # noqa: F811
    """It holds a stored cluster, which the cloud has too."""
    made = opened("openstack")
    (made.folder / f"config/{made.name}.yaml").rename(made.folder / "config/cluster.yaml")
    return made


def new_stack(stack):
    stack.pulumi("stack", "init", "new")
    stack.env["PULUMI_STACK"] = "new"


def resources(stack):
    listed = json.loads(stack.state())["deployment"].get("resources") or ()
    return {each["urn"].rpartition("::")[2]: each for each in listed}


def test_the_first_plan_shows_both_clusters_on_a_network_that_is_yet_to_be_made(stack):
    new_stack(stack)
    (stack.folder / "__main__.py").write_text(PROGRAM)
    stack.pulumi("config", "set-all", "--plaintext", f"version={VERSION}", "--plaintext", "external=public")
    stack.run("pulumi", "config", "set", "--secret", "licence", stdin=SECRET)
    said = stack.kubewright("plan", "--json", "--out", "plan.json", check=False)
    report = json.loads(said.stdout or pytest.fail(said.stderr))
    assert [[group["names"] for group in each["nodes"]] for each in report["clusters"]] == [
        [["blue-all-1"]],
        [["green-all-1"]],
    ]
    assert any("Not known until `up`" in each and "openstack.subnet" in each for each in report["warnings"])
    saved = (stack.folder / "plan.json").read_text()
    planned = {urn.rpartition("::")[2] for urn in json.loads(saved)["changes"]}
    assert {"blue/blue-all-1/server", "green/green-all-1/keys", "green/smoke-test", "ask-green"} <= planned
    assert SECRET not in said.stdout + said.stderr + saved


def test_up_checks_the_subnet_once_it_is_known_and_before_the_cluster_changes(stack):
    new_stack(stack)
    (stack.folder / "__main__.py").write_text(FROM_A_COMMAND)
    file = stack.folder / "config/cluster.yaml"
    settings = yaml.safe_load(file.read_text()) | {"network": {"services": "10.0.0.0/20"}}
    file.write_text(yaml.safe_dump(settings))
    stack.pulumi("config", "set", "subnet", "stored-cloud")
    done = stack.pulumi("up", "--yes", check=False)
    assert done.returncode and "Not known until `up`" in done.stdout and "Traceback" not in done.stdout
    assert "network.services: 10.0.0.0/20 overlaps the nodes' subnet 10.0.0.0/24" in done.stdout
    assert "subnet" in (held := resources(stack)) and not [name for name in held if name.startswith("cluster")]

    # With a range that fits, it gets as far as the first thing that this cloud refuses to make.
    file.write_text(yaml.safe_dump(settings | {"network": {}}))
    assert "security-group" in stack.pulumi("up", "--yes", "--skip-preview", check=False).stdout
    held = resources(stack)
    assert {held["subnet"]["urn"], held["attached"]["urn"]} <= set(held["cluster/lifetime"]["dependencies"])
    assert '"openstack.subnet": "db38e7b7' in json.dumps(
        json.loads(held["cluster/sweep/all"]["inputs"]["environment"]["KUBEWRIGHT_STEP"])
    )


def test_an_unknown_subnet_stops_the_preview_of_a_cluster_that_exists(stack):
    (stack.folder / "__main__.py").write_text(FROM_A_COMMAND)
    stack.pulumi("config", "set", "subnet", "stored-cloud")
    state = resources(stack)
    done = stack.pulumi("up", "--yes", check=False)
    assert done.returncode and "openstack.subnet: is not known until `up`, and machines that exist" in done.stdout
    assert resources(stack) == state


@pytest.mark.parametrize("flags", [[], ["--continue-on-error"]])
def test_a_resource_that_fails_ends_the_wait_and_no_cluster_is_begun(stack, flags):
    new_stack(stack)
    (stack.folder / "__main__.py").write_text(FROM_A_COMMAND)
    stack.pulumi("config", "set", "subnet", "no-such-luck; false")
    done = stack.pulumi("up", "--yes", "--skip-preview", *flags, check=False)
    assert done.returncode and "no-such-luck" in done.stdout and "Traceback" not in done.stdout, done.stdout
    assert not [name for name in resources(stack) if name.startswith("cluster")]


def test_the_state_has_a_kubeconfig_after_a_first_up_that_failed(stack):
    """The host is a closed port on this test's own loopback."""
    new_stack(stack)
    (stack.folder / "__main__.py").write_text(ON_A_HOST.replace("HOST_KEY", host_key(1)))
    assert "one-all-1" in stack.pulumi("up", "--yes", "--skip-preview", check=False).stdout
    held = resources(stack)
    assert "cluster/admin" in held and "cluster/smoke-test" not in held and "user" not in held
    with stack._as_its_user():
        prior = Export.in_clear(None).prior("cluster")
    # The command itself also wants a machine that was reached.
    [entry] = yaml.safe_load(StoredCluster(prior).administrator())["clusters"]
    assert entry["cluster"]["server"] == "https://api.example.org:6443"
    assert (
        prior.tls["root-ca-1"]["certPem"].strip() in b64decode(entry["cluster"]["certificate-authority-data"]).decode()
    )
