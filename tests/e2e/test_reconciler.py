"""`kubewright reconcile` on a local cluster. `make chaos RECONCILER=1` plays its faults at random."""

import datetime
import json
import math
import random
import socket
import urllib.request

import pytest

from tests.chaos import healing
from tests.support import aging, reconciler
from tests.support.reconciler import HEAL, QUICK, Service, actions
from tests.support.stack import eventually
from tests.support.traffic import Traffic

WORKER, CONTROLLER = "healed-workers-1", "healed-control-2"


@pytest.fixture(scope="module")
def stack(new_stack):
    pools = {
        "control": {"role": "control-plane", "count": 3, **HEAL},
        "workers": {"role": "worker", "count": 3, **HEAL},
    }
    stack = new_stack("healed", {"local": {}, "kubernetes": QUICK, "pools": pools})
    stack.up()
    return stack


@pytest.fixture(scope="module")
def traffic(stack):
    return Traffic(stack)


def once(stack, *options):
    return stack.kubewright("reconcile", "--once", *options, check=False)


def machine_ids(stack):
    return {node: stack.machine(node).settings["uuid"] for node in stack.nodes()}


def events(stack, node):
    return [each["reason"] for each in stack.get("events", f"--field-selector=involvedObject.name={node}")["items"]]


def test_it_refuses_an_edit_that_nobody_has_run_and_tests_a_backup_without_one(stack):
    state = stack.state()
    with stack.for_a_moment() as cluster:
        cluster["pools"]["workers"]["count"] = 2
        stack.write(cluster)
        refused = once(stack)
        assert refused.returncode == 2 and "[edit-not-applied]" in refused.stderr, refused.stderr
    assert "Due: test-backup" in stack.kubewright("reconcile", "--dry-run").stdout and stack.state() == state
    done = once(stack)
    assert (done.returncode, done.stdout) == (0, "Nothing is due.\n") and "test-backup: succeeded" in done.stderr, done
    assert json.loads(stack.kubewright("status", "--json").stdout)["reconciler"]["last_action"].startswith(
        "test-backup"
    )
    stack.pulumi("preview", "--expect-no-changes")


def test_a_lost_worker_is_replaced_only_once_its_volume_is_given_up_and_stays_so(stack):
    terms = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [WORKER]}]}]
    volume = {"local": {"path": "/srv"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    volume |= {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    stack.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "only-copy"}, "spec": volume})
    before = machine_ids(stack)
    with Service(stack) as service:
        reconciler.destroy_machine(stack, WORKER)
        service.says(f"{WORKER} is not replaced, though its machine is gone: its disk has the volumes only-copy")
        stack.kubectl("delete", "pv/only-copy")
        service.says(f"replace {WORKER}: succeeded")
    after = machine_ids(stack)
    assert [node for node in before if before[node] != after[node]] == [WORKER] and reconciler.all_serve(stack)
    assert {"Held", "ReplaceStarted"} <= set(events(stack, WORKER))
    stack.pulumi("preview", "--expect-no-changes")
    stack.up()
    assert machine_ids(stack) == after


@pytest.mark.soak
def test_killed_machines_come_back_and_a_partition_replaces_nothing(stack, traffic):
    before = machine_ids(stack)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Service(stack, f"--metrics-port={port}") as service, traffic.running(service_gap=math.inf):
        for node in (WORKER, CONTROLLER):
            stack.machine(node).stop()
            service.says(f"restart {node}: succeeded")
        healing.partition_most_workers(stack, service, random.Random(1))
        eventually(lambda: reconciler.all_serve(stack))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as answer:
            assert b'kubewright_reconcile_actions_total{action="restart",result="succeeded"} 2.0' in answer.read()
    assert machine_ids(stack) == before


@pytest.mark.soak
def test_a_machine_that_no_milder_remedy_helps_is_off_before_its_node_goes(stack, traffic):
    with Service(stack) as service, traffic.running(service_gap=math.inf):
        stack.ssh(
            CONTROLLER, "systemctl stop etcd; rm -r /var/lib/etcd/member; mkdir -p /var/lib/etcd/member/wal/0.wal"
        )
        service.says(f"replace {CONTROLLER}: succeeded", 1200)
    tried = [(f"{action} {CONTROLLER}", "failed") for action in ("repair", "restart")]
    assert actions(service.said) == [*tried, (f"replace {CONTROLLER}", "succeeded")]
    assert f"repair {CONTROLLER}: failed: {CONTROLLER}: etcd.service is not running" in service.said
    stack.read_outputs()
    assert stack.etcd()[1] == stack.nodes("control-plane")


@pytest.mark.soak
@pytest.mark.parametrize("fault", [healing.kill_reconciler, healing.run_up_meanwhile])
def test_a_killed_reconciler_and_a_persons_run_corrupt_nothing(stack, traffic, fault):
    with Service(stack) as service, traffic.running(service_gap=math.inf):
        fault(stack, service, random.Random(1))
    stack.read_outputs()
    stack.pulumi("preview", "--expect-no-changes")
    eventually(lambda: stack.kubewright("doctor"), pause=2)


@pytest.mark.soak
def test_upkeep_waits_for_its_window_and_then_renews_reboots_and_defragments(stack, traffic):
    closed = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=6)).strftime("%H:%M")
    stack.cluster["maintenance"] = {"window": {"start": closed}}
    stack.up()
    stack.ssh(WORKER, "touch /run/reboot-required")
    assert f"`reboot {WORKER}` is due, as its system asks for one, and waits for the" in once(stack).stdout
    del stack.cluster["maintenance"]
    stack.up()
    stack.ssh(CONTROLLER, "head -c 1000000 /dev/zero | tr '\\0' x >/run/filler")
    put = "put filler </run/filler >/dev/null"
    for _ in range(110):
        stack.etcdctl(CONTROLLER, put)
    revision = json.loads(stack.etcdctl(CONTROLLER, "del filler -w json"))["header"]["revision"]
    stack.etcdctl(CONTROLLER, f"compact --physical {revision}")
    end = aging.age(stack, datetime.timedelta(days=100), kubelets=False)
    with traffic.running():
        done = once(stack)
    assert done.returncode == 0, done
    assert all(f"{key}: succeeded" in done.stderr for key in ("renew", f"reboot {WORKER}", "defrag")), done.stderr
    nodes = json.loads(stack.kubewright("status", "--json").stdout)["nodes"]
    ends = [datetime.datetime.fromisoformat(node["certificates_expire"]) for node in nodes]
    assert min(ends) > end and reconciler.all_serve(stack)
    stack.pulumi("preview", "--expect-no-changes")


@pytest.mark.soak
def test_a_backup_that_does_not_restore_is_reported(stack):
    stack.ssh(
        CONTROLLER,
        "cd /var/lib/kubewright; mkdir -p backups; head -c 40992 /dev/urandom >backups/manual-29990101T0Z.db",
    )
    stack.kubectl("delete", "--namespace=kubewright-system", "configmap/reconciler")
    done = once(stack)
    stack.ssh(CONTROLLER, "rm /var/lib/kubewright/backups/manual-29990101T0Z.db")
    assert done.returncode == 1 and "manual-29990101T0Z.db does not restore [backup-unusable]" in done.stderr, done
