"""A cluster on the user's own cloud, at the user's cost: `make test-cloud`. See CONTRIBUTING.md."""

import os
import secrets
import shlex

import pytest
import requests

from kubewright import spec
from kubewright.backends.openstack.connection import connect
from kubewright.base import paths
from kubewright.base.errors import Failure
from kubewright.scaffold import answers, flags, warm
from tests.support import checks
from tests.support.holdings import holdings
from tests.support.stack import CHECKOUT, Stack, eventually

ADDONS = {"on": True, "off": False}.get(os.environ.get("ADDONS") or "on")
#: Kubernetes' own test image. The probe cannot write a file.
BUSYBOX = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"

pytestmark = pytest.mark.skipif(not os.environ.get("KUBEWRIGHT_TEST_CLOUD"), reason="only `make test-cloud` runs it")
with_addons = pytest.mark.skipif(ADDONS is False, reason="ADDONS=off")


@pytest.fixture(scope="module")
def cluster():
    if ADDONS is None:
        pytest.exit("ADDONS is `on` or `off`", 2)
    names = ("cloud", "region", "image", "flavor", "external_network", "api_endpoint")
    given = {name: os.environ.get(name.upper()) or None for name in names}
    try:
        wanted = flags.Answers(controllers=os.environ.get("CONTROLLERS") or "1", workers=2, **given)
        cluster = answers.cluster("openstack", wanted)
        cluster["ttl"] = "4h"  # So that a destroy deletes the volume too.
        cluster["network"] = {"dns_servers": os.environ.get("DNS_SERVERS", "").replace(",", " ").split()}
        cluster["addons"] = dict.fromkeys(("cloud_controller", "cinder_csi", "network_policy"), ADDONS)
        warm.for_cluster(spec.from_mapping(cluster, "test"), "amd64")
    except Failure as failure:
        pytest.exit(f"{failure}\nHere each flag is a variable, as in EXTERNAL_NETWORK=public.", 2)
    return cluster


@pytest.fixture(scope="module")
def cloud(cluster):
    with connect(cluster["openstack"].get("cloud"), cluster["openstack"].get("region")) as connection:
        yield connection


@pytest.fixture(scope="module")
def before(cloud):
    return holdings(cloud)


@pytest.fixture(scope="module")
def stack(cluster, before):
    from openstack.config.loader import OpenStackConfig

    name = f"test-{secrets.token_hex(3)}"
    folder = CHECKOUT / ".kubewright/test-cloud" / name
    login = {key: value for key, value in os.environ.items() if key.startswith("OS_")}
    if file := OpenStackConfig().config_filename:  # It may be in this folder, and the stack runs in another.
        login["OS_CLIENT_CONFIG_FILE"] = os.path.abspath(file)
    stack = Stack(folder, name, cluster, login | {"KUBEWRIGHT_OFFLINE": str(int(paths.offline()))})
    state = shlex.join(f"{key}={stack.env[key]}" for key in ("KUBEWRIGHT_HOME", "PULUMI_BACKEND_URL", "PULUMI_STACK"))
    print(f"\nIf this run is killed:\n  cd {shlex.quote(str(folder))} && . .venv/bin/activate && export {state}")
    print("  pulumi cancel; pulumi destroy")
    try:
        stack.up()
        yield stack
    finally:
        stack.destroy()


def test_every_node_is_ready_and_pods_reach_each_other(stack):
    assert checks.all_ready(stack)
    checks.service_answers(stack, *stack.nodes("worker"))


def test_a_second_preview_is_empty(stack):
    assert "unchanged" in stack.pulumi("preview", "--expect-no-changes").stdout


@with_addons
def test_a_load_balancer_service_answers(stack):
    stack.apply(*checks.web("public", checks.pod_spec("serve"), type="LoadBalancer"))
    [ingress] = eventually(lambda: stack.get("service/public")["status"]["loadBalancer"].get("ingress"), 900, pause=5)

    def answer():
        try:
            return requests.get(f"http://{ingress['ip']}/", timeout=5).text
        except requests.RequestException as error:
            raise AssertionError(error) from None

    assert eventually(answer, 180, pause=3).startswith("public-")


@with_addons
def test_a_volume_keeps_what_is_written_to_it(stack, cloud):
    def run(name, script):
        container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-ec", script]}
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
        pod = {"restartPolicy": "Never", "containers": [container], "volumes": [volume]}
        stack.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod})
        eventually(lambda: stack.get("pod", name)["status"]["phase"] == "Succeeded", 600, pause=3)
        said = stack.kubectl("logs", name)
        stack.kubectl("delete", "pod", name)
        return said

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    stack.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
    run("writer", "echo kept >/data/word")
    assert run("reader", "cat /data/word") == "kept\n"
    bound = stack.get("persistentvolume", stack.get("pvc/data")["spec"]["volumeName"])
    assert cloud.block_storage.get_volume(bound["spec"]["csi"]["volumeHandle"]).size >= 1


@with_addons
def test_a_network_policy_is_enforced(stack):
    def reaches(client):
        return (
            stack.run("kubectl", "exec", client, "--", "/probe", "get", "http://shy", "3", check=False).returncode == 0
        )

    friend = checks.pod("friend", "sleep")
    friend["metadata"]["labels"] = {"app": "friend"}
    stack.apply(*checks.web("shy", checks.pod_spec("serve")), friend, checks.pod("stranger", "sleep"))
    eventually(lambda: reaches("friend") and reaches("stranger"))
    allowed = {"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}
    policy = {"podSelector": {"matchLabels": {"app": "shy"}}, "ingress": [allowed]}
    stack.apply(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "shy"}, "spec": policy}
    )
    eventually(lambda: not reaches("stranger"))
    assert reaches("friend")


def test_destroy_leaves_nothing(stack, cloud, before):
    """With the Service's load balancer and the claim's volume still there."""
    assert holdings(cloud) - before
    stack.destroy()
    assert holdings(cloud) - before == set()
