"""Pools in stacks of their own: what they may do, and what their cluster may not do under them."""

import json

import pytest

from kubewright.backends.local.site import Site
from kubewright.remote.local_volumes import SELECTED_NODE
from tests.support import checks, leaks
from tests.support.pools import FILE, hand_over, pool_stack
from tests.support.stack import VERSION, changed, eventually
from tests.support.traffic import Traffic
from tests.support.yard import USER, Yard

OLD = {"kubernetes": {"version": "1.33.4"}}
VOLUME = {
    "apiVersion": "v1",
    "kind": "PersistentVolume",
    "metadata": {"name": "kept", "annotations": {SELECTED_NODE: "teams-a-1"}},
    "spec": {
        "capacity": {"storage": "1Mi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/srv"},
        "nodeAffinity": {
            "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}]}
        },
    },
}


def local_cluster(new_stack, name, network, controllers=1, **more):
    ranges = {"a": f"{network}.64/28", "b": f"{network}.80/28"}
    cluster = {
        "local": {},
        "network": {"nodes": f"{network}.0/24"},
        "pools": {"control": {"role": "control-plane", "count": controllers}},
        "pool_stacks": {pool: {"addresses": [addresses]} for pool, addresses in ranges.items()},
    }
    return new_stack(name, cluster | more)


def rotate(cluster, step):
    cluster.cluster["rotation"] = {key: {"generation": 2, "step": step} for key in ("root_ca", "kubernetes_ca")}


def as_pool(pool, *arguments, stdin=None):
    return pool.run("kubectl", f"--kubeconfig=config/{FILE}", *arguments, stdin=stdin, check=False).stdout


def test_a_pool_joins_changes_and_leaves_and_its_cluster_waits_for_it(new_stack):
    cluster = local_cluster(new_stack, "teams", "10.214.30")
    cluster.up()
    pool = pool_stack(new_stack, cluster, "a", {"count": 2}, local={})
    # Its first `up` fails, with a node that holds a volume.
    pool.cluster["pools"]["a"]["before_join"] = '[ "$(cat /etc/hostname)" = teams-a-1 ]'
    pool.write(pool.cluster)
    pool.pulumi("up", "--yes", "--skip-preview", "--continue-on-error", check=False)
    assert checks.ready_nodes(cluster) == {"teams-control-1", "teams-a-1"}
    cluster.apply(VOLUME)
    assert "[node-holds-volumes]" in pool.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    assert len(Site.named("teams-a").machines()) == 2
    cluster.kubectl("delete", "pv/kept")
    del pool.cluster["pools"]["a"]["before_join"]
    pool.up()
    assert [pool.address(node) for node in pool.nodes()] == ["10.214.30.64", "10.214.30.65"]
    assert checks.ready_nodes(cluster) == {"teams-control-1", "teams-a-1", "teams-a-2"}
    checks.service_answers(cluster, server="teams-a-1", client="teams-control-1")
    state = pool.run("pulumi", "stack", "export", "--show-secrets").stdout
    admin = json.loads(cluster.outputs["kubeconfig"])["users"][0]["user"]["client-key-data"]
    assert admin not in state and "caPrivateKeyPem" not in state
    assert leaks.Secrets.of(pool).found_in({"printed": pool.printed, "state": pool.state()}) == []
    for stack in (pool, cluster):
        stack.pulumi("preview", "--expect-no-changes")
        stack.kubewright("doctor")
    [seen, unused] = json.loads(cluster.kubewright("status", "--json").stdout)["pool_stacks"]
    assert (seen["ready"], seen["versions"], seen["lacks"], unused["nodes"]) == (2, [VERSION], [], 0)

    # What RBAC cannot confine, the approver does.
    [dns] = cluster.get("pods", "-n", "kube-system", "-l", "k8s-app=kube-dns")["items"]
    eviction = json.dumps(
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": dns["metadata"]["name"]}}
    )
    path = f"/api/v1/namespaces/kube-system/pods/{dns['metadata']['name']}/eviction"
    assert "Forbidden" in as_pool(pool, "create", "--raw", path, "-f", "-", stdin=eviction)
    assert "Forbidden" in as_pool(pool, "get", "--raw", "/api/v1/nodes/teams-control-1/proxy/healthz")
    assert "only for health" in as_pool(pool, "get", "--raw", "/api/v1/nodes/teams-a-1/proxy/pods")

    refused = cluster.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert refused.returncode and "[pool-stack-in-use]" in refused.stdout and len(checks.ready_nodes(cluster)) == 3
    with cluster.for_a_moment() as edited:
        del edited["pool_stacks"]["a"]
        assert "[pool-stack-in-use]" in cluster.refused()
    second = pool_stack(lambda name, keys: new_stack("rival", keys), cluster, "a", {"count": 1}, local={})
    assert "[pool-taken]" in second.refused("up")

    early = pool.state()
    cluster.apply(checks.pod("resident", "sleep", node="teams-a-2"))
    cluster.kubectl("wait", "--for=condition=Ready", "pod/resident", "--timeout=90s")
    pool.cluster["pools"]["a"]["count"] = 1
    assert "teams-a-2/leave" in changed(pool.up())
    assert checks.ready_nodes(cluster) == {"teams-control-1", "teams-a-1"} and not cluster.get("pods")["items"]
    with pool.from_state(early):
        assert "[state-outdated]" in pool.refused()
        assert "[state-outdated]" in pool.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout

    # A destroy that is broken off after its drain is undone by an `up`.
    pool.pulumi("destroy", "--yes", "--skip-preview", "--target=**::pool/update/end", "--target-dependents")
    assert cluster.get("node/teams-a-1")["spec"]["unschedulable"]
    pool.up()
    assert not cluster.get("node/teams-a-1")["spec"].get("unschedulable")

    rotate(cluster, "trust")
    cluster.up()
    with cluster.for_a_moment():
        rotate(cluster, "sign")
        assert "[pool-stack-behind]" in cluster.refused("up")

    pool.destroy()
    assert Site.named("teams-a") is None and len(cluster.get("nodes")["items"]) == 1
    assert "teams-a" not in cluster.kubectl("get", "clusterrolebindings,configmaps", "-n", "kubewright-system")
    cluster.destroy()


@pytest.mark.soak
def test_two_pools_go_through_an_upgrade_and_a_rotation_under_load(new_stack):
    cluster = local_cluster(new_stack, "shared", "10.214.31", controllers=3, **OLD)
    cluster.up()
    pools = [pool_stack(new_stack, cluster, name, {"count": 1}, local={}, **OLD) for name in "ab"]
    for pool in pools:
        pool.up()
    first = (pools[0].folder / "config" / FILE).read_text()
    traffic = Traffic(cluster, node_ports=False)

    with pools[0].for_a_moment() as edited:
        edited["kubernetes"] = {"version": VERSION}
        assert "the cluster runs 1.33.4" in pools[0].refused()
    with traffic.running():
        for stack in (cluster, *pools):
            stack.cluster["kubernetes"] = {"version": VERSION}
            stack.up()
    versions = {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.get("nodes")["items"]}
    assert versions == {f"v{VERSION}"}

    for step in ("trust", "sign", "drop"):
        rotate(cluster, step)
        if step == "drop":
            cluster.write(cluster.cluster)
            assert "[pool-stack-behind]" in cluster.kubewright("plan", check=False).stderr
            assert "lack the last step of rotation.root_ca" in cluster.kubewright("doctor", check=False).stdout
            pools[1].up()
        cluster.up()
        for pool in pools[: 1 if step == "sign" else 2]:  # The second is late once.
            pool.up()
    assert not traffic.lost() and len(checks.ready_nodes(cluster)) == 5
    checks.service_answers(cluster, server="shared-a-1", client="shared-b-1")
    # Nobody handed a kubeconfig over again, and the first opens nothing now.
    assert (pools[0].folder / "config" / FILE).read_text() == first
    assert "shared-a-1" not in as_pool(pools[0], "--insecure-skip-tls-verify", "get", "nodes")
    for stack in (cluster, *pools):
        stack.kubewright("doctor")
        stack.pulumi("preview", "--expect-no-changes")

    cluster.cluster["pool_stacks"]["a"]["generation"] = 2
    cluster.up()
    assert "kubeconfig" in pools[0].refused()
    hand_over(cluster, "a", pools[0])
    pools[0].up()

    # The second pool's state is lost, with its machines.
    assert "still Ready" in cluster.kubewright("give-up", "--pool", "b", check=False).stderr
    Site.named("shared-b").down()
    eventually(lambda: cluster.kubewright("give-up", "--pool", "b"), pause=5)
    del cluster.cluster["pool_stacks"]["b"]
    cluster.up()
    assert "kubewright:pool:b" not in cluster.kubectl("get", "clusterrolebindings,rolebindings", "-A")
    cluster.kubectl("delete", "pdb/shop")
    pools[0].destroy()
    cluster.destroy()


@pytest.mark.soak
def test_a_pool_of_existing_hosts_joins_and_is_handed_back(new_stack, tmp_path):
    with Yard(tmp_path, "lent", "10.214.32.0/24") as yard:
        for name in ("control", "one", "two"):
            yard.boot(name)
        for name in yard.addresses:
            yard.run(name, "cloud-init status --wait >/dev/null || true")
        ssh = {"user": USER, "key_file": str(yard.key_file)}
        pools = {"control": {"role": "control-plane", "hosts": {"1": yard.host("control")}}}
        stacks = {"a": {"addresses": [f"{yard.addresses['one']}/32"]}}
        cluster = new_stack("lent", {"ssh": ssh, "pools": pools, "pool_stacks": stacks})
        cluster.up()
        pool = pool_stack(new_stack, cluster, "a", {"hosts": {it: yard.host(it) for it in ("one", "two")}}, ssh=ssh)
        assert f"and not {yard.addresses['two']}" in pool.refused("up") and yard.disk_id("one") == ""
        stacks["a"]["addresses"].append(f"{yard.addresses['two']}/32")
        cluster.up()
        pool.up()
        checks.service_answers(cluster, server="lent-a-one", client="lent-control-1")
        # Only one of the two got its kubelet from this machine.
        logs = [yard.run(name, "cat /var/log/kubewright/steps.log") for name in ("one", "two")]
        assert sorted("receive /opt/kubewright/store/kubelet-" in log for log in logs) == [False, True]
        pool.kubewright("doctor")
        pool.destroy()
        assert [yard.disk_id(name) for name in ("one", "two")] == ["", ""]
        cluster.destroy()
