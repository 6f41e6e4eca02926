"""A running cluster that the release built, and what must hold when today's code takes it over."""

import contextlib
import json

import yaml
from openstack.connection import Connection

from tests.lab import facts
from tests.support import checks, plans, release
from tests.support.stack import changed
from tests.support.yard import USER

OBJECTS = [
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop", "namespace": "shop"}, "data": {"a": "b"}},
    {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop", "namespace": "shop"}, "data": {"a": "Yg=="}},
]
DENY_ALL = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "closed", "namespace": "shop"},
    "spec": {"podSelector": {}},
}
#: The API server is not among them: since the release, its settings have changed.
STAY_UP = {"etcd.service", "kubelet.service", "containerd.service"}
POOLS = {"control": {"role": "control-plane", "count": 1}, "work": {"role": "worker", "count": 1}}


def add_manifests(stack):
    (stack.folder / "config/shop.yaml").write_text(yaml.safe_dump_all(OBJECTS))
    stack.cluster.setdefault("addons", {})["manifests"] = ["shop.yaml"]


def on_hosts(yard, key_file, **roles):
    """Boots a host for each pool, and gives the cluster file."""
    pools = {}
    for name, role in roles.items():
        yard.boot(name)
        host = {"address": yard.addresses[name], "host_key": yard.host_keys[name]}
        pools[name] = {"role": role, "hosts": {"a": host}}
    for name in roles:
        yard.run(name, "cloud-init status --wait >/dev/null || true")
    return {"ssh": {"user": USER, "key_file": str(key_file)}, "pools": pools}


def write_clouds(file, user, auth_url=facts.AUTH_URL):
    entry = {"auth": facts.credentials(user, auth_url), "region_name": facts.REGION, "identity_api_version": "3"}
    file.write_text(json.dumps({"clouds": {"lab": entry}}))
    return {"OS_CLIENT_CONFIG_FILE": str(file)}


@contextlib.contextmanager
def own_project(name):
    """A member's connection to a lab project that holds nothing of other tests. Call it in the lab's namespace."""
    identity = Connection(auth=facts.credentials(facts.ADMIN), region_name=facts.REGION).identity
    project = identity.find_project(name) or identity.create_project(name=name, domain_id="default")
    user = identity.find_user(name) or identity.create_user(name=name, password=facts.PASSWORD, domain_id="default")
    for role in ("member", "load-balancer_member"):
        identity.assign_project_role_to_user(project, user, identity.find_role(role))
    with Connection(auth=facts.credentials(name), region_name=facts.REGION) as cloud:
        yield cloud


def identities(stack):
    controller = stack.nodes("control-plane")[0]
    members = json.loads(stack.etcdctl(controller, "member list -w json"))
    objects = [*stack.get("nodes")["items"], *stack.get("configmap/shop", "secret/shop", "--namespace=shop")["items"]]
    authorities = "cd /etc/kubernetes/pki; sha256sum ca.crt ca.key server-ca.crt etcd/ca.crt front-proxy-ca.crt sa.key"
    return {
        "etcd": (members["header"]["cluster_id"], sorted(each["ID"] for each in members["members"])),
        "objects": {(each["kind"], each["metadata"]["name"]): each["metadata"]["uid"] for each in objects},
        "authorities": stack.ssh(controller, authorities),
        "disks": {node: stack.ssh(node, "cat /var/lib/kubewright/mark") for node in stack.nodes()},
    }


def check(stack, then=lambda: None, meanwhile=lambda: None):
    add_manifests(stack)
    with release.running(stack):
        stack.up()
    before, kept = identities(stack), release.permanent(stack.state())

    stack.apply(DENY_ALL)
    release.check_rolls(stack, "these NetworkPolicies start to apply: shop/closed")
    running = {node: plans.look(stack, node).units for node in stack.nodes()}
    meanwhile()
    plans.up_as_planned(stack)
    for node, units in running.items():
        restarted = plans.differing(units, plans.look(stack, node).units)
        print(node, "restarted:", *sorted(restarted))
        assert {"kubelet.service", "containerd.service"} <= units.keys() and not restarted & STAY_UP
    for node in stack.nodes():
        assert "kubewright-policy" in stack.ssh(node, "/opt/kubewright/bin/nft list tables")
    # A Command that was replaced has another id, so no delete step has run.
    now = {each.get("id") for each in json.loads(stack.state())["deployment"]["resources"]}
    assert [urn for urn, old in kept.items() if old not in now] == []
    assert identities(stack) == before and checks.all_ready(stack)
    stack.kubewright("doctor")
    stack.pulumi("preview", "--expect-no-changes")
    with release.running(stack):  # A colleague who has not upgraded changes nothing.
        said = stack.pulumi("up", "--yes", "--skip-preview", check=False)
    assert "so upgrade kubewright" in said.stdout and not changed(said.stdout), said.stdout
    then()
    stack.destroy()
