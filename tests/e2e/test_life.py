"""One cluster's life: every change is an edit and `pulumi up`, under a client that never pauses."""

import datetime
import json
import shutil

import pytest

from kubewright.backends.local.site import Site
from kubewright.base.layout import LOCAL_HOST
from tests.support import aging, checks, servers
from tests.support.plans import up_as_planned
from tests.support.rotation import ROTATED, OldCredentials, who
from tests.support.stack import Stack, changed, eventually
from tests.support.traffic import Traffic

FIRST, SECOND, THIRD = "life-control-1", "life-control-2", "life-control-3"
#: With one controller, nothing promises that the API stays.
ALONE = {"api_gap": 90}


@pytest.fixture(scope="module")
def stack(new_stack):
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "nodes": ["a", "b"]}}
    cluster = {"kubernetes": {"version": "1.33.4"}, "addons": {}, "local": {}, "pools": pools}
    stack = new_stack("life", cluster, servers.S3_KEYS)
    stack.up()
    return stack


@pytest.fixture(scope="module")
def traffic(stack):
    return Traffic(stack)


@pytest.fixture(scope="module")
def company(stack, tmp_path_factory):
    """An S3 server and an OpenID provider on the nodes' link."""
    address = str(Site.named("life").network[LOCAL_HOST])
    storage, identity = tmp_path_factory.mktemp("s3"), tmp_path_factory.mktemp("oidc")
    with servers.s3(storage, address) as s3, servers.openid_provider(identity, address) as (issuer, token):
        yield {"storage": storage, "s3": f"https://{s3}", "identity": identity, "issuer": issuer, "token": token}


@pytest.mark.soak
def test_a_cluster_takes_every_kind_of_change_in_turn(stack, traffic, company, tmp_path):
    one_controller_grows_to_three(stack, traffic)
    a_worker_comes_and_one_goes_within_its_budget(stack, traffic)
    the_upgrade_rolls_after_a_snapshot(stack, traffic)
    a_bad_flag_is_rolled_back_on_the_first_controller_and_goes_no_further(stack, traffic)
    old = OldCredentials(stack, SECOND)
    settings_roll_and_new_keys_are_trusted(stack, traffic, company)
    after_a_rotation_every_old_key_is_refused(stack, traffic, old)
    scheduled_snapshots_are_kept_on_the_node_and_in_s3(stack, company)
    the_first_controller_is_replaced_when_dead_at_its_own_address(stack, traffic)
    an_ordered_reboot_drains_and_takes_turns(stack, traffic)
    three_controllers_grow_to_five_and_shrink_without_the_first(stack, traffic)
    up_heals_a_cluster_whose_certificates_have_expired(stack, traffic)
    another_operator_restores_after_every_controller_is_lost(stack, traffic, tmp_path)
    three_controllers_shrink_to_one_and_certificates_renew_well_before_they_expire(stack, traffic)


def started(stack, node, *units):
    return stack.ssh(node, f"systemctl show --value -p ExecMainStartTimestampMonotonic {' '.join(units)}").split()


def rotate(stack, traffic, step):
    stack.cluster["rotation"] = {name: {"generation": 2, "step": step} for name in ROTATED}
    with traffic.running():
        up_as_planned(stack)


def one_controller_grows_to_three(stack, traffic):
    cluster_id, _ = stack.etcd()
    stack.cluster["pools"]["control"]["count"] = 3
    stack.cluster["protect"] = True
    with traffic.running(**ALONE):
        up_as_planned(stack)
    assert stack.etcd() == (cluster_id, [FIRST, SECOND, THIRD])
    assert checks.all_ready(stack)


def a_worker_comes_and_one_goes_within_its_budget(stack, traffic):
    guard = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "stubborn"}}
    selector = {"matchLabels": {"app": "stubborn"}}
    pinned = checks.web("stubborn", checks.pod_spec("serve", node="life-workers-a"))[0]
    stack.apply(pinned, {**guard, "spec": {"minAvailable": 1, "selector": selector}})
    workers = stack.cluster["pools"]["workers"]
    with traffic.running():
        workers |= {"nodes": ["a", "b", "c"], "drain_seconds": 8}
        stack.up()
        workers["nodes"] = ["c", "b"]
        said = stack.refused("up")
        assert "the PodDisruptionBudget default/stubborn allows no eviction" in said
        assert not stack.get("node/life-workers-a")["spec"].get("unschedulable")
        stack.kubectl("delete", "pdb/stubborn", "deploy/stubborn")
        stack.kubectl("rollout", "status", "deploy/shop")
        assert {name.partition("/")[0] for name in changed(up_as_planned(stack)[1])} <= {
            "life-workers-a",
            "smoke-test",
            "settings",
        }
    assert {node["metadata"]["name"] for node in stack.get("nodes")["items"]} == set(stack.nodes())
    assert not stack.machine("life-workers-a").exists()


def the_upgrade_rolls_after_a_snapshot(stack, traffic):
    stack.cluster["kubernetes"]["version"] = "1.34.3"
    stack.cluster["pools"]["workers"]["drain_seconds"] = 120
    etcd_started = started(stack, FIRST, "etcd", "containerd")
    with traffic.running():
        _, said = up_as_planned(stack)
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in stack.get("nodes")["items"]} == {"v1.34.3"}
    assert not any(node["spec"].get("unschedulable") for node in stack.get("nodes")["items"])
    assert "upgrade-" in stack.ssh(FIRST, "ls /var/lib/kubewright/backups")
    assert started(stack, FIRST, "etcd", "containerd") == etcd_started
    steps = [
        "upgrade-snapshot",
        *(f"{node}/{step}" for step in ("control-plane", "join") for node in (FIRST, SECOND, THIRD)),
    ]
    events = [
        f"cluster/{step} {event}"
        for step in [*steps, "life-workers-b/join", "life-workers-c/join"]
        for event in ("updating", "updated")
    ]
    assert sorted(events, key=said.index) == events


def a_bad_flag_is_rolled_back_on_the_first_controller_and_goes_no_further(stack, traffic):
    others = [started(stack, node, "kube-apiserver") for node in (SECOND, THIRD)]
    with traffic.running(), stack.for_a_moment() as cluster:
        cluster["kubernetes"]["api_server_flags"] = {"token-auth-file": "/usr/share/absent.csv"}
        said = stack.refused("up")
    assert "/usr/share/absent.csv" in said and "back on its last good configuration" in said
    assert stack.ssh(FIRST, "curl -sk https://127.0.0.1:6443/readyz") == "ok"
    assert [started(stack, node, "kube-apiserver") for node in (SECOND, THIRD)] == others


def settings_roll_and_new_keys_are_trusted(stack, traffic, company):
    policy = {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [{"level": "Metadata", "users": ["oidc:dana"]}],
    }
    (stack.folder / "config/audit.yaml").write_text(json.dumps(policy))
    oidc = {"issuer_url": company["issuer"], "client_id": "kubernetes", "groups_claim": "groups"}
    stack.cluster["kubernetes"] |= {
        "oidc": {**oidc, "ca_file": str(company["identity"] / "ca.crt")},
        "audit_policy": "audit.yaml",
        "api_server_flags": {"default-not-ready-toleration-seconds": "77"},
        "kubelet": {"maxPods": 55},
    }
    s3 = {"endpoint": company["s3"], "bucket": "etcd", "access_key_env": "S3_ID", "secret_key_env": "S3_SECRET"}
    stack.cluster |= {
        "api": {"extra_sans": ["api.example.test"]},
        "backups": {"every_minutes": 1, "keep": 2, "s3": s3},
        "trusted_cas": [str(company["storage"] / "ca.crt")],
    }
    rotate(stack, traffic, "trust")
    token = company["token"](aud="kubernetes", sub="dana", groups=["dev"])
    assert "oidc:dev" in eventually(lambda: (said := who(stack, {"token": token})) and "oidc:dana" in said and said, 30)
    last = [stack.ssh(node, "tail -n 1 /var/log/kubernetes/audit.log") for node in (FIRST, SECOND, THIRD)]
    assert any('"username":"oidc:dana"' in line for line in last)
    assert stack.kubectl("--tls-server-name=api.example.test", "get", "--raw", "/readyz") == "ok"
    assert {node["status"]["capacity"]["pods"] for node in stack.get("nodes")["items"]} == {"55"}
    assert '"tolerationSeconds": 77' in stack.kubectl("run", "x", "--image=x", "--dry-run=server", "-o", "json")


def after_a_rotation_every_old_key_is_refused(stack, traffic, old):
    rotate(stack, traffic, "sign")
    assert old.accepted() == dict.fromkeys(ROTATED, True)
    rotate(stack, traffic, "drop")
    assert old.accepted() == dict.fromkeys(ROTATED, False)
    assert "k8s:enc:secretbox:v1:key2:" in stack.etcdctl(FIRST, "get /registry/secrets/default/kept")
    assert stack.get("secret/kept")["data"] == {"word": "c3dvcmRmaXNo"}


def scheduled_snapshots_are_kept_on_the_node_and_in_s3(stack, company):
    stack.ssh(FIRST, "systemctl start kubewright-backup; systemctl start kubewright-backup")

    def both_hold_the_newest_two():
        stored = {file.name for file in (company["storage"] / "buckets/etcd/life").glob(f"*/{FIRST}/scheduled-*")}
        on_node = set(stack.ssh(FIRST, "cd /var/lib/kubewright/backups; ls scheduled-*.db").split())
        return len(stored) == 2 and stored == on_node

    eventually(both_hold_the_newest_two)
    assert len(list((company["storage"] / "buckets/etcd/life").glob(f"*/{SECOND}/scheduled-*"))) >= 1  # By its timer.
    assert servers.S3_KEYS["S3_SECRET"] not in stack.printed + stack.run("pulumi", "stack", "export").stdout


def the_first_controller_is_replaced_when_dead_at_its_own_address(stack, traffic):
    cluster_id, members = stack.etcd()
    address, uid = stack.address(FIRST), stack.get("node", FIRST)["metadata"]["uid"]
    stack.cluster["pools"]["control"]["replace"] = {"1": 1}
    with traffic.running():
        stack.machine(FIRST).stop()
        up_as_planned(stack)
    assert stack.etcd() == (cluster_id, members)
    assert stack.address(FIRST) == address and stack.get("node", FIRST)["metadata"]["uid"] != uid


def an_ordered_reboot_drains_and_takes_turns(stack, traffic):
    def boots():
        return [stack.ssh(node, "systemctl show --value -p UserspaceTimestampMonotonic") for node in stack.nodes()]

    before = boots()
    for pool in stack.cluster["pools"].values():
        pool["reboot"] = 1
    with traffic.running():
        said = stack.up()
    assert all(now != then for now, then in zip(boots(), before, strict=True))
    events = [f"{node}/reboot {event}" for node in stack.nodes() for event in ("creating", "created")]
    assert sorted(events, key=said.index) == events
    assert not any(node["spec"].get("unschedulable") for node in stack.get("nodes")["items"])


def three_controllers_grow_to_five_and_shrink_without_the_first(stack, traffic):
    cluster_id, _ = stack.etcd()
    control = stack.cluster["pools"]["control"]
    control["count"] = 5
    with traffic.running():
        stack.up()
    assert stack.etcd() == (cluster_id, [f"life-control-{key}" for key in "12345"])
    del control["count"]
    control["replace"] = {}
    control["nodes"] = ["2", "3", "4"]
    with traffic.running():
        stack.up()
    assert stack.etcd() == (cluster_id, [SECOND, THIRD, "life-control-4"])
    assert {node["metadata"]["name"] for node in stack.get("nodes")["items"]} == set(stack.nodes())


def up_heals_a_cluster_whose_certificates_have_expired(stack, traffic):
    aging.age(stack, datetime.timedelta(hours=-1), kubelets=True)
    for node in stack.nodes("control-plane"):  # As after a power cut: no connection from better days is left.
        stack.ssh(node, "systemctl restart etcd")
    assert stack.run("kubectl", "--request-timeout=3s", "get", "nodes", check=False).returncode
    stack.up()
    assert checks.all_ready(stack) and not traffic.lost()


def another_operator_restores_after_every_controller_is_lost(stack, traffic, tmp_path):
    stack.kubectl("create", "secret", "generic", "backed-up", "--from-literal=word=swordfish")
    stack.kubewright("backup", str(tmp_path / "good.db"))
    stack.kubectl("create", "configmap", "after-the-backup")
    for node in stack.nodes("control-plane"):
        Site.named("life").destroy_machine(node)
    control = stack.cluster["pools"]["control"]
    control["replace"] = {node.rpartition("-")[2]: 2 for node in stack.nodes("control-plane")}
    elsewhere = Stack.of_colleague(stack, tmp_path / "colleague")
    shutil.copytree(stack.folder / "config", elsewhere.folder / "config", dirs_exist_ok=True)
    elsewhere.write(stack.cluster)
    content = (tmp_path / "good.db").read_bytes()
    (tmp_path / "bad.db").write_bytes(content[:5000] + b"x" + content[5001:])
    assert "is damaged" in elsewhere.kubewright("restore", "--yes", str(tmp_path / "bad.db"), check=False).stderr
    refusal = elsewhere.kubewright("restore", "--yes", str(tmp_path / "good.db"), check=False)
    assert refusal.returncode and "a restore discards etcd's present data" in refusal.stdout

    del stack.cluster["protect"]
    elsewhere.write(stack.cluster)
    elsewhere.kubewright("restore", "--yes", str(tmp_path / "good.db"))
    stack.read_outputs()
    assert stack.get("secret/backed-up")["data"] == {"word": "c3dvcmRmaXNo"}
    assert "after-the-backup" not in stack.kubectl("get", "configmaps")
    assert checks.all_ready(stack) and not traffic.lost()
    elsewhere.pulumi("preview", "--expect-no-changes")


def three_controllers_shrink_to_one_and_certificates_renew_well_before_they_expire(stack, traffic):
    cluster_id, _ = stack.etcd()
    stack.cluster["pools"]["control"] = {"role": "control-plane", "nodes": ["3"], "replace": {"3": 2}}
    del stack.cluster["kubernetes"]["oidc"]  # Its CA would be the first certificate to expire.
    with traffic.running(**ALONE):
        stack.up()
    assert stack.etcd() == (cluster_id, [THIRD])

    def expiry():
        return datetime.datetime.fromisoformat(
            json.loads(stack.kubewright("status", "--json").stdout)["nodes"][0]["certificates_expire"]
        )

    end = aging.age(stack, datetime.timedelta(days=100), kubelets=False)
    assert expiry() == end
    stack.up()
    assert expiry() > end + datetime.timedelta(days=200)
    stack.destroy()
