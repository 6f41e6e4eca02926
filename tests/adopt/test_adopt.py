"""Clusters of 3 + 2 that upstream's kubeadm has built, adopted under the write load. `make test-adopt` runs it."""

import json
import re
from functools import partial

import pytest

from tests.support import adoption, checks
from tests.support.stack import VERSION

CONTROLLERS, WORKERS = ["node1", "node2", "node3"], ["node4", "node5.example.org"]
LAYOUTS = pytest.mark.parametrize("layout", [adoption.stacked, adoption.kubespray])
#: `make test-adopt` has a job for each, which finds its tests by that parameter.
STACKED, KUBESPRAY = (pytest.mark.parametrize("layout", [it]) for it in (adoption.stacked, adoption.kubespray))
NETWORKS = {adoption.stacked: 43, adoption.kubespray: 44}
#: A step of each phase, with the seconds after which it is in the middle of its work.
PHASES = {
    "adoption/import": 1,
    "node2/machine": 0.2,
    "node4/contact": 2,
    "node3/files": 0.2,
    "adoption/objects": 0.8,
    "node1/etcd": 1.5,
    "node1/control-plane": 2,
    "rbac": 0.7,
    "node2/join": 3,
    "node4/join": 3,
    "node5.example.org/join": 8,
    "dns": 1.5,
    "smoke-test": 2,
}


def rotate(stack, *keys):
    for step in ("trust", "sign", "drop"):
        stack.cluster["rotation"] = {key: {"generation": 2, "step": step} for key in keys}
        stack.up()


@LAYOUTS
def test_a_cluster_is_adopted_and_then_lives_like_any_other(tmp_path, layout):
    with adoption.running(tmp_path, NETWORKS[layout], layout, CONTROLLERS, WORKERS) as case:
        stack, census = case.stack, case.census()
        with case.traffic.running(api_gap=5, service_gap=2):
            report = case.inspect()
            assert list(report["nodes"]) == [*CONTROLLERS, *WORKERS] and not report["refused"]
            plan = json.loads(stack.kubewright("plan", "--json", check=False).stdout)
            assert {group["effect"]["action"] for group in plan["clusters"][0]["nodes"]} == {"adopted"}
            assert not plan["data_loss"] and case.census() == census
            stack.up()
            case.nothing_is_lost()
            case.is_clean()
            case.finish()
        case.nothing_is_lost()
        case.kubeadm_is_gone()
        case.is_clean()
        case.no_key_shows()
        checks.kubelets_are_verified(stack)
        assert "k8s:enc:" in case.stored_secret() and adoption.WORD not in case.stored_secret()
        assert "nothing to hand back" in stack.kubewright("hand-back", "--yes", check=False).stderr

        stack.cluster["kubernetes"]["version"] = VERSION
        with case.traffic.running():
            stack.up()
        assert {it["status"]["nodeInfo"]["kubeletVersion"] for it in stack.get("nodes")["items"]} == {f"v{VERSION}"}
        case.nothing_is_lost()

        rotate(stack, "kubernetes_ca", "etcd_ca", "front_proxy_ca", "service_account_key", "encryption_key")
        assert case.old_credentials() == set() and "k8s:enc:secretbox:v1:key2:" in case.stored_secret()
        case.nothing_is_lost(credentials=False)

        stack.kubewright("backup", "saved.db")
        stack.kubectl("delete", "secret/kept")
        stack.cluster["protect"] = False
        stack.write(stack.cluster)
        stack.kubewright("restore", "saved.db", "--yes")
        case.nothing_is_lost(credentials=False)
        case.is_clean()

        stack.destroy()
        assert {node: case.yard.private_keys(node) for node in case.cluster.nodes} == {
            it: [] for it in case.cluster.nodes
        }


@STACKED
def test_a_run_that_is_killed_in_each_phase_is_finished_by_the_next(tmp_path, layout):
    with adoption.running(tmp_path, NETWORKS[layout], layout, CONTROLLERS, WORKERS) as case:
        case.inspect()
        with case.traffic.running(api_gap=5, service_gap=2):
            for step, seconds in PHASES.items():
                case.kill_up_in(step, seconds)
            case.stack.up()
            del case.stack.cluster["adopt"]
            case.kill_up_in("adoption/end", 0.8)
            case.stack.up()
        case.nothing_is_lost()
        case.kubeadm_is_gone()
        case.is_clean()


@LAYOUTS
def test_a_cluster_is_taken_back_halfway(tmp_path, layout):
    with adoption.running(tmp_path, NETWORKS[layout], layout, CONTROLLERS, WORKERS) as case:
        census = case.census()
        # Among the API servers, and then with one worker on each side.
        for step in ("node2/control-plane", "node5.example.org/join"):
            case.inspect()
            with case.traffic.running(api_gap=20, service_gap=2):
                case.kill_up_in(step, 2)
                case.hand_back()
            case.is_kubeadms_again(census)


@KUBESPRAY
def test_a_hand_back_goes_on_after_killed_agents_a_refused_destroy_and_its_own_kill(tmp_path, layout):
    with adoption.running(tmp_path, NETWORKS[layout], layout, CONTROLLERS, WORKERS) as case:
        stack, census = case.stack, case.census()
        case.inspect()
        stack.cluster["protect"] = False
        steps = ("node2", "etcd", "etcd"), ("node3", "control-plane", "kube-apiserver"), ("node4", "join", "kubelet")
        with case.traffic.running(api_gap=20, service_gap=2):
            for node, step, unit in steps:
                kill = partial(case.kill_agent_once_it_has_written, node, f"/etc/systemd/system/{unit}.service")
                case.kill_up_in(f"{node}/{step}", 0, kill)
            case.kill_up_in("node5.example.org/join", 0)
            assert "[adoption-unfinished]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
            for words in ("the node goes back", "the etcd member goes back", "the control plane goes back"):
                case.kill_hand_back_at(words)
            case.hand_back()
        case.is_kubeadms_again(census)


@STACKED
def test_an_only_controller_gets_new_ones_beside_it_and_its_keys_outlive_every_host(tmp_path, layout):
    spare = ["new1", "new2"]
    with adoption.running(tmp_path, NETWORKS[layout], layout, ["node1"], WORKERS, encrypted=False, spare=spare) as case:
        stack, census = case.stack, case.census()
        for finishes in (False, True):
            assert any("only controller" in note for note in case.inspect()["notes"])
            for host in spare:
                case.add("control", host)
            with case.traffic.running(api_gap=5, service_gap=2):
                stack.up()
            assert stack.etcd()[1] == ["node1", "prod-control-new1", "prod-control-new2"]
            if not finishes:
                case.hand_back()
                case.is_kubeadms_again(census)
        stack.cluster["protect"] = False
        case.finish()
        case.kubeadm_is_gone()
        (stack.folder / "issued").write_text(stack.kubewright("kubeconfig", "--user=someone").stdout)
        assert "someone" in stack.kubectl("--kubeconfig=issued", "auth", "whoami")

        stack.kubewright("backup", "saved.db")
        stack.destroy()
        stack.kubewright("restore", "saved.db", "--yes")
        assert case.old_credentials() == {"kubeconfig", "token"} and adoption.WORD in case.stored_secret()
        case.is_clean()


@KUBESPRAY
def test_etcd_on_hosts_of_its_own_stays_there(tmp_path, layout):
    members = ["etcd-a", "etcd-b", "etcd-c"]
    with adoption.running(tmp_path, NETWORKS[layout], layout, ["node1", "node2"], WORKERS, etcd=members) as case:
        case.inspect()
        with case.traffic.running(api_gap=5, service_gap=2):
            case.stack.up()
            case.finish()
        assert case.stack.nodes("etcd") == members
        case.nothing_is_lost()
        case.kubeadm_is_gone()
        case.is_clean()


@KUBESPRAY
def test_a_host_is_replaced_only_once_it_has_been_taken_over(tmp_path, layout):
    with adoption.running(tmp_path, NETWORKS[layout], layout, ["node1"], WORKERS) as case:
        stack, census = case.stack, case.census()
        case.inspect()
        case.kill_up_in("node4/machine", 0)  # Before the state has it, so that only the host itself can refuse.
        stack.cluster["pools"]["workers"]["replace"] = {"node4": 1}
        assert re.search(r"\[foreign-data\]|node4 cannot be removed", stack.refused("up"))
        case.hand_back()
        case.is_kubeadms_again(census)

        case.inspect()
        stack.up()
        uid = stack.get("node/node4")["metadata"]["uid"]
        stack.cluster["pools"]["workers"]["replace"] = {"node4": 1}
        stack.up()
        assert stack.get("node/node4")["metadata"]["uid"] != uid
        case.is_clean()
        stack.kubectl("delete", "poddisruptionbudget/shop")  # Its pods have one worker left.
        case.hand_back()
        assert case.cluster.run(
            "node1", "kubectl --kubeconfig=/etc/kubernetes/admin.conf get nodes -o name"
        ).split() == ["node/node1", "node/node5.example.org"]
        assert case.yard.private_keys("node4") == [] and case.old_credentials() == {"kubeconfig", "token"}
