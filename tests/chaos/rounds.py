"""Plays the rounds, under a client that never pauses and a watch."""

import itertools
import math
import random
import time
from collections import Counter

from kubewright.backends.local.site import Site
from kubewright.base.layout import DISK_ID
from tests.chaos import changes, etcd, judge
from tests.chaos.faults import FAULTS, Attempt
from tests.support import checks
from tests.support.stack import eventually
from tests.support.traffic import Traffic

ATTEMPTS = 4
WRITES = "/registry/configmaps/traffic/"


def play(stack, seed, faults):
    stack.up()
    traffic, founded = Traffic(stack), etcd.cluster_ids(stack)
    fresh, states, tally = itertools.count(1), [stack.state()], Counter()
    for number, fault in enumerate(faults, 1):

        def once(misses, number=number, fault=fault):
            print(f"Round {number}: {fault}", flush=True)
            began, chance = time.monotonic(), random.Random(f"{seed}/{number}/{misses}")
            counts = attempt(FAULTS[fault], Attempt(stack, chance, fresh, states, tally[fault], misses), traffic)
            assert eventually(lambda: etcd.cluster_ids(stack)) == founded
            states[:] = [*states[-2:], stack.state()]
            verdict = "" if counts else ", and does not count: its fault did not land"
            print(f"Round {number} converged in {time.monotonic() - began:.0f} s{verdict}", flush=True)
            return counts

        tally["played again"] += until_it_counts(once)
        tally[fault] += 1
    stack.pulumi("preview", "--expect-no-changes")
    eventually(lambda: stack.kubewright("doctor"), pause=2)
    writes = len(traffic.acknowledged)
    print(f"{len(faults)} rounds converged, with one etcd cluster and all {writes} writes: {dict(tally)}")


def until_it_counts(once):
    """Returns how often it was played in vain."""
    for misses in range(ATTEMPTS):
        if once(misses):
            return misses
    raise AssertionError(f"the fault did not land in {ATTEMPTS} attempts")


def attempt(fault, given, traffic):
    """Returns whether the fault landed. All else must hold either way."""
    stack = given.stack
    old_file, machines = changes.generations(stack.name, stack.cluster), machines_of(stack)
    watch, earlier = etcd.Watch(stack), set(traffic.acknowledged)
    with watch.held(), traffic.running(api_gap=math.inf, service_gap=math.inf):
        began = time.monotonic()
        outcome = fault(given)
        said = stack.up()
        eventually(lambda: checks.all_ready(stack))
        seconds = time.monotonic() - began
    written = traffic.acknowledged - earlier
    print(f"  {len(written) / seconds:.1f} writes a second; the watch went on after {watch.breaks} breaks")
    judge.writes_kept_up(len(written), seconds)
    judge.watch_is_whole(watch.events, watch.first, watch.last, {WRITES + name for name in written})
    judge.hashes_agree(etcd.hashes(stack), len(stack.cluster["pools"]["control"]["nodes"]))
    judge.only_asked_machines_went(
        machines, machines_of(stack), old_file, changes.generations(stack.name, stack.cluster)
    )
    return outcome.struck and (not outcome.around or judge.landed(outcome.around[0], outcome.around[1] + said))


def machines_of(stack):
    """The ids of each machine, its disk and its Node, from themselves and not from the state."""
    uids = {node["metadata"]["name"]: node["metadata"]["uid"] for node in stack.get("nodes")["items"]}
    found = {each.settings["name"]: each for each in Site.named(stack.name).machines()}
    assert uids.keys() == found.keys(), f"the Nodes are {sorted(uids)}, and the machines {sorted(found)}"
    return {name: (it.settings["uuid"], (it.disk / DISK_ID[1:]).read_text(), uids[name]) for name, it in found.items()}
