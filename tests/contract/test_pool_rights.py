"""A real API server holds a pool's user to its own nodes, and lets it do all that its steps need."""

import base64
import copy
import json

import pytest

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import manifests, nodes, pool_stacks
from kubewright.remote.api import Api, path_of
from kubewright.render import membership, rbac, smoke_test
from kubewright.render import pool_stacks as render
from kubewright.state.pool_stacks import Published
from kubewright.steps import inventory, pool_stack
from tests.support import api_server

USER, OWN, OTHER = render.user("gpu", 1), "c-gpu-1", "c-work-1"
PUBLISHED = Published("id", "c", "id", "gpu", {}, ["10.0.0.0/25", "198.18.0.0/24"], {}, {}, {}, [])
ARGS = pool_stack.Args("id", PUBLISHED, USER, ["10.0.0.10", "api.example.org"])
GROUPS = [render.token_group("c", "gpu")]


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with api_server.running(tmp_path_factory.mktemp("api")) as api:
        manifests.apply(api, "c", [*rbac.objects("id"), *membership.roles()])
        pool_stack.admit(api, ARGS, "its kubeconfig")
        nodes.enter_in_inventory(api, OTHER, ["10.0.0.20"], "disk")
        inventory.grant(api, OTHER)
        nodes.describe(api, OTHER, "10.0.0.20", {}, [], None)
        yield api


def acting_as(admin, user):
    controller = copy.copy(admin.shell)
    controller.headers = {"Impersonate-User": user}
    return Api(controller, controller)


@pytest.fixture(scope="module")
def pool(admin):
    api = acting_as(admin, USER)
    nodes.enter_in_inventory(api, OWN, ["10.0.0.64", "198.18.0.7"], "disk")
    inventory.grant(api, OWN)
    nodes.describe(api, OWN, "10.0.0.64", {layout.POOL_LABEL: "gpu"}, [{"key": "gpu", "effect": "NoSchedule"}], None)
    return api


def refusal(work, *arguments):
    with pytest.raises(Diagnosis) as raised:
        work(*arguments)
    assert "answered 403" in raised.value.seen
    return raised.value.evidence


def token(**data):
    data = {"auth-extra-groups": ",".join([layout.BOOTSTRAPPERS, *GROUPS]), **data}
    return {"metadata": {"name": "bootstrap-token-abcdef"}, "type": "bootstrap.kubernetes.io/token", "stringData": data}


def test_it_reads_what_is_published_and_runs_its_own_nodes(admin, pool):
    admin.patch(nodes.node_path(OWN), {"spec": {"podCIDR": "10.244.1.0/24", "podCIDRs": ["10.244.1.0/24"]}})
    with nodes.token_for(pool, OWN, GROUPS) as secret:
        held = admin.get(f"/api/v1/namespaces/kube-system/secrets/bootstrap-token-{secret[:6]}")
        assert base64.b64decode(held["data"]["token-secret"]).decode() == secret[7:]
    nodes.cordon(pool, OWN)
    nodes.uncordon(pool, OWN)
    for manifest in smoke_test.objects("test", "probe", "cluster.local", OWN, OWN, layout.pool_namespace("gpu")):
        pool.apply(manifest)
    seen = pool_stacks.seen_cluster(pool, "gpu")
    assert (seen.published, seen.kubeconfig, [*seen.pool.nodes], seen.other_nodes) == (
        PUBLISHED,
        "its kubeconfig",
        [OWN],
        1,
    )


def test_it_changes_no_other_node(pool):
    assert "only the nodes named c-gpu-KEY" in refusal(nodes.cordon, pool, OTHER)
    assert "only the nodes named" in refusal(pool.delete, nodes.node_path(OTHER))
    assert "only the nodes named" in refusal(nodes.describe, pool, "c-gpu-1.example.org", "10.0.0.64", {}, [], None)
    assert "inventory" in refusal(pool.patch, nodes.inventory_path(OTHER), {"data": {"tokenID": "abcdef"}})
    assert "inventory" in refusal(pool.delete, nodes.inventory_path(OTHER))
    assert "rights of a node" in refusal(pool.delete, path_of(membership.bindings(OTHER)[0]))
    grant = f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps/pool-stack.gpu"
    assert "inventory" in refusal(pool.patch, grant, {"data": {"nodePrefix": "c-"}})


@pytest.mark.parametrize("address", ["10.0.0.10", "10.0.0.200", "10.0.0.64,10.96.0.1", "api.example.org", "::1"])
def test_its_kubelets_get_no_certificate_for_anothers_address(pool, address):
    assert "only addresses of" in refusal(nodes.enter_in_inventory, pool, OWN, [address], "disk")


def test_its_nodes_pose_as_nothing_else(pool):
    assert "inventory" in refusal(pool.patch, nodes.inventory_path(OWN), {"data": {"dnsNames": "kubernetes"}})
    label = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}
    assert "as a controller" in refusal(pool.patch, nodes.node_path(OWN), label)
    chosen = {"metadata": {"name": "c-gpu-2"}, "spec": {"podCIDR": "10.244.0.0/24"}}
    assert "pod range" in refusal(pool.call, "POST", "/api/v1/nodes", chosen)


def test_it_gains_no_secret_and_no_right(admin, pool):
    secrets = "/api/v1/namespaces/kube-system/secrets"
    admin.call("POST", secrets, {"metadata": {"name": "theirs"}, "stringData": {"word": "swordfish"}})
    refusal(pool.get, f"{secrets}/theirs")
    refusal(pool.patch, f"{secrets}/theirs", {})
    assert "tokens" in refusal(pool.delete, f"{secrets}/theirs")
    for data in ({"auth-extra-groups": layout.BOOTSTRAPPERS}, {"usage-bootstrap-signing": "true"}):
        assert "tokens" in refusal(pool.call, "POST", secrets, token(**data))
    for metadata in ({"name": "cloud-config"}, {"name": "bootstrap-token-abcdef", "labels": {"owner": "helm"}}):
        assert "tokens" in refusal(pool.call, "POST", secrets, token() | {"metadata": metadata})
    account = {"name": "x", "annotations": {"kubernetes.io/service-account.name": "default"}}
    stolen = token() | {"metadata": account, "type": "kubernetes.io/service-account-token"}
    assert "tokens" in refusal(pool.call, "POST", secrets, stolen)
    node = rbac.subject("User", f"system:node:{OWN}")
    refusal(pool.apply, rbac.binding(f"kubewright:x:{OWN}", "cluster-admin", node))
    # Its own role would escape the policy under another name.
    assert "rights of a node" in refusal(pool.apply, rbac.binding(f"kubewright:x:{OWN}", "kubewright:pool:gpu", node))
    everyone = rbac.subject("Group", "system:authenticated")
    assert "rights of a node" in refusal(pool.apply, rbac.binding(f"kubewright:x:{OWN}", membership.PROXIER, everyone))


def test_its_pods_and_services_stay_its_own(pool):
    _, service, server, _ = smoke_test.objects("x", "probe", "cluster.local", OTHER, OWN, layout.pool_namespace("gpu"))
    assert "only on its own nodes" in refusal(pool.apply, server)
    server["spec"] |= {"nodeSelector": {"kubernetes.io/hostname": OWN}, "nodeName": OTHER}
    assert "only on its own nodes" in refusal(pool.apply, server)
    service["spec"]["externalIPs"] = ["10.0.0.10"]
    assert "cluster address" in refusal(pool.apply, service)


def test_a_status_that_is_no_status_counts_as_in_use(admin, pool):
    pool.patch(f"/api/v1/namespaces/{layout.pool_namespace('gpu')}/configmaps/status", {"data": {"status": "[["}})
    assert pool_stacks.seen_pool(admin, "c", "gpu").status.owner


def test_a_node_has_its_address_before_its_kubelet_runs(pool):
    assert pool.get(nodes.node_path(OWN))["status"]["addresses"][0] == {"type": "InternalIP", "address": "10.0.0.64"}


def test_a_misspelt_field_in_kubewrights_own_objects_is_refused(admin):
    misspelt = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m", "namespace": "default"}, "date": {}}
    with pytest.raises(Diagnosis) as raised:
        manifests.apply(admin, "c", [misspelt])
    assert ".date: field not declared in schema" in raised.value.evidence


def test_it_leaves_nothing_and_then_loses_its_rights(admin, pool):
    assert pool_stack.take_out(pool, "c", "gpu") == [OWN]
    assert not pool_stacks.seen_pool(admin, "c", "gpu").in_use and [*inventory.disk_ids(admin)] == [OTHER]
    pool_stack.withdraw_all_but(admin, "c", ["c-gpu-"])
    assert pool_stacks.published(pool, "gpu")
    pool_stack.withdraw_all_but(admin, "c", [])
    left = [admin.get(path_of(each)) for each in (*ARGS.objects[2:], *ARGS.policy)]
    assert not any(left) and OWN not in json.dumps(admin.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"))
