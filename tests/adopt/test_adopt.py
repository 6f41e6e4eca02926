"""Clusters of 3 + 2 that upstream's kubeadm has built, adopted under the write load. `make test-adopt` runs it."""

import json

import pytest

from tests.support import adoption, checks
from tests.support.stack import VERSION

NETWORK = "10.214.41.0/24"
CONTROLLERS, WORKERS = ["node1", "node2", "node3"], ["node4", "node5.example.org"]
LAYOUTS = pytest.mark.parametrize("layout", [adoption.stacked, adoption.kubespray])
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
    with adoption.running(tmp_path, NETWORK, layout, CONTROLLERS, WORKERS) as case:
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


def test_a_run_that_is_killed_in_each_phase_is_finished_by_the_next(tmp_path):
    with adoption.running(tmp_path, NETWORK, adoption.stacked, CONTROLLERS, WORKERS) as case:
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
    with adoption.running(tmp_path, NETWORK, layout, CONTROLLERS, WORKERS) as case:
        census = case.census()
        # Among the API servers, and then with one worker on each side.
        for step in ("node2/control-plane", "node5.example.org/join"):
            case.inspect()
            with case.traffic.running(api_gap=60, service_gap=2):
                case.kill_up_in(step, 2)
                case.hand_back()
            case.is_kubeadms_again(census)
