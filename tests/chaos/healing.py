"""Rounds in which nobody but `kubewright reconcile` repairs, under a client that never pauses and a watch."""

import itertools
import math
import random
import statistics
import time
from collections import defaultdict

from tests.chaos import etcd, judge
from tests.chaos.rounds import WRITES, machines_of
from tests.support import reconciler
from tests.support.reconciler import HEAL, QUICK, Service
from tests.support.stack import eventually
from tests.support.traffic import Traffic

CLUSTER = {
    "local": {},
    "kubernetes": QUICK,
    "addons": {"metrics_server": False},
    "pools": {
        "control": {"role": "control-plane", "count": 3, **HEAL},
        "workers": {"role": "worker", "count": 3, **HEAL},
    },
}


def stop_machine(stack, service, chance):
    stack.machine(node := chance.choice(stack.nodes())).stop()
    service.says(f"restart {node}: succeeded")


def stop_unit(stack, service, chance):
    node = chance.choice(stack.nodes())
    units = ["kubelet", *(["etcd", "kube-apiserver"] if node in stack.nodes("control-plane") else [])]
    stack.ssh(node, f"systemctl stop {chance.choice(units)}")
    service.says(f"repair {node}: succeeded")


def cut_off_node(stack, service, chance):
    with reconciler.partitioned(stack, [node := chance.choice(stack.nodes())]):
        service.says(f"restart {node}: succeeded")


def partition_most_workers(stack, service, chance):
    with reconciler.partitioned(stack, chance.sample(stack.nodes("worker"), 2)):
        service.says("is not replaced, .* 2 of the 3 nodes of the pool workers are unhealthy")


def lose_machine(stack, service, chance):
    reconciler.destroy_machine(stack, node := chance.choice(stack.nodes()))
    service.says(f"replace {node}: succeeded")
    return node


def kill_reconciler(stack, service, chance):
    reconciler.destroy_machine(stack, node := chance.choice(stack.nodes()))
    service.says(f"replace {node}: started")
    eventually(lambda: stack.machine(node).exists(), 300, 0.1)
    time.sleep(chance.uniform(0, 3))
    service.kill(alone=chance.random() < 0.5)
    service.start()
    service.says(f"finish {node}: succeeded")
    return node


def run_up_meanwhile(stack, service, chance):
    """With the file as it is. Whichever has the lock goes on, and the other is refused."""
    reconciler.destroy_machine(stack, node := chance.choice(stack.nodes("worker")))
    service.says(f"replace {node}: started")
    time.sleep(chance.uniform(0, 3))
    said = stack.pulumi("up", "--yes", "--skip-preview", check=False).stdout
    assert "Traceback" not in said, said
    service.says(f"replace {node}: succeeded")
    return node


#: Of ten rounds. A fault returns the node that is to get a new machine.
DECK = [stop_machine, stop_unit, lose_machine] * 2 + [
    cut_off_node,
    partition_most_workers,
    kill_reconciler,
    run_up_meanwhile,
]


def play(stack, seed, rounds):
    stack.up()
    traffic, founded, chance, seconds = Traffic(stack), etcd.cluster_ids(stack), random.Random(seed), defaultdict(list)
    faults = itertools.chain.from_iterable(chance.sample(DECK, len(DECK)) for _ in itertools.count())
    with Service(stack) as service:
        for number, fault in enumerate(itertools.islice(faults, rounds), 1):
            print(f"Round {number}: {fault.__name__}", flush=True)
            seconds[fault.__name__].append(_round(stack, service, traffic, fault, random.Random(f"{seed}/{number}")))
            assert eventually(lambda: etcd.cluster_ids(stack)) == founded
            print(f"Round {number} converged in {seconds[fault.__name__][-1]:.0f} s", flush=True)
    stack.pulumi("preview", "--expect-no-changes")
    eventually(lambda: stack.kubewright("doctor"), pause=2)
    medians = {name: round(statistics.median(each)) for name, each in seconds.items()}
    print(f"{rounds} rounds converged, with all {len(traffic.acknowledged)} writes. Median seconds: {medians}")


def _round(stack, service, traffic, fault, chance):
    before, watch, earlier = machines_of(stack), etcd.Watch(stack), set(traffic.acknowledged)
    with watch.held(), traffic.running(api_gap=math.inf, service_gap=math.inf):
        began = time.monotonic()
        replaced = fault(stack, service, chance)
        eventually(lambda: reconciler.all_serve(stack))
        seconds = time.monotonic() - began
        stack.read_outputs()
        time.sleep(HEAL["heal"]["after_seconds"] + 1)  # A new machine that fails sooner counts as a failed replacement.
    written = traffic.acknowledged - earlier
    judge.writes_kept_up(len(written), seconds)
    judge.watch_is_whole(watch.events, watch.first, watch.last, {WRITES + name for name in written})
    judge.hashes_agree(etcd.hashes(stack), 3)
    judge.only_asked_machines_went(
        before, machines_of(stack), dict.fromkeys(before, False), {it: it == replaced for it in before}
    )
    return seconds
